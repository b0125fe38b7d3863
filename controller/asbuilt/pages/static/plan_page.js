"use strict";
// The address holds the whole view: #ANCHOR?stack=KEY&action=ACTION&q=WORDS.

const MOST_TO_OPEN = 20; // a filter that leaves no more diffs than this opens them

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const number = (count) => count.toLocaleString("en");
const counted = (items) => number(items.reduce((sum, each) => sum + Number(each.count ?? 1), 0));
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
const show = (element, shown) => element.toggleAttribute("hidden", !shown);

let view = {};
const filter = one("#filter");
const nodes = all("#tree a");
const actions = all("#controls .chip");
const notices = all("main > .notice");
const batches = all(".batch");
const diffs = all(".diff");
const sections = all("main section").map((element) => {
  const items = all("[data-stacks]", element).map((each) => ({ element: each, ...each.dataset }));
  const link = made("a", { href: `#${element.id}`, textContent: one("h2", element).firstChild.data });
  link.append(made("span", { className: "count" }));
  one("#contents").appendChild(made("li")).append(link);
  return { element, items, link };
});
const items = sections.flatMap((each) => each.items);

function viewOf(hash) {
  const [, anchor, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), anchor };
}

function addressOf({ anchor, ...rest }) {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  const fragment = `${anchor}${query && "?"}${query.replaceAll("%2F", "/")}`;
  return location.href.split("#")[0] + (fragment && `#${fragment}`);
}

function applyFilter({ stack = "", action = "", q = "" }) {
  const node = nodes.find((each) => each.dataset.key === stack);
  const picked = new Set(node?.dataset.picks?.split(" "));
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const isPicked = ({ stacks }) => !stack || !stacks || stacks.split(" ").some((each) => picked.has(each));
  const hasWords = (item) =>
    words.every((word) => (item.text ??= item.element.textContent.toLowerCase()).includes(word));

  for (const each of notices) show(each, isPicked(each.dataset));
  for (const item of items) {
    item.found = isPicked(item) && hasWords(item);
    show(item.element, item.found && (!action || !item.action || item.action === action));
  }
  for (const each of batches) show(each, [...each.children].some((diff) => !diff.hidden));
  for (const each of sections) showSection(each);
  for (const each of nodes) each.ariaCurrent = each === node ? "true" : null;
  for (const each of actions) {
    each.ariaPressed = each.value === action;
    one(".count", each).textContent = number(items.filter((it) => it.found && it.action === each.value).length);
  }
  if (filter.value !== q) filter.value = q;

  const terms = [stack && `in ${stack}`, words.length && `with “${q.trim()}”`, action && `diffs that ${action}`];
  const said = terms.filter(Boolean).join(", ");
  const any = items.some((each) => !each.element.hidden);
  announce(said && (stack && !node ? `This plan has no stack ${stack}` : `${any ? "Only" : "Nothing"} ${said}`));
}

function showSection({ element, items, link }) {
  const kept = items.filter((each) => !each.element.hidden);
  const filtered = kept.length < items.length;
  const count = (filtered ? `${counted(kept)} of ` : "") + counted(items);
  for (const each of [one("h2", element), link]) one(".count", each).textContent = count;
  link.classList.toggle("quiet", kept.length === 0);
  show(element, items.some((each) => each.found)); // so the button that hides every diff stays
  for (const fold of all(".rows > .more", element)) {
    const summary = fold.firstElementChild; // it would count rows that are not there
    if (summary.hidden !== filtered) fold.open = summary.hidden = filtered;
  }
  if (filtered && kept.length <= MOST_TO_OPEN) {
    for (const each of kept) if (each.action && !("long" in each)) each.element.open = true;
  }
}

// A filter never hides an error, a risk or an unknown effect without saying so.
function announce(said) {
  const hidden = items.filter((each) => each.grave && each.element.hidden).map((each) => each.grave);
  const counts = [...new Set(hidden)].map((noun) => plural(hidden.filter((each) => each === noun).length, noun));
  const warning = made("strong", { textContent: hidden.length ? `Hidden: ${counts.join(", ")}.` : "" });
  show(one("#filtered"), Boolean(said));
  one("#filtered div").replaceChildren(said && `${said}. `, warning);
}

function reveal(anchor) {
  one(".linked")?.classList.remove("linked");
  const target = anchor && document.getElementById(anchor);
  if (!target) return;
  if (target.matches(".diff")) target.open = true;
  target.classList.add("linked");
  const focused = target.matches(".diff") ? target.firstElementChild : Object.assign(target, { tabIndex: -1 });
  focused.focus({ preventScroll: true });
  target.scrollIntoView();
}

function go(changes, { replace = false } = {}) {
  view = { ...view, anchor: "", ...changes };
  applyFilter(view);
  if (view.anchor && document.getElementById(view.anchor)?.closest("[hidden]")) {
    view = { anchor: view.anchor }; // a link wins over the filter that hides its target
    applyFilter(view);
  }
  try {
    history[replace ? "replaceState" : "pushState"](null, "", addressOf(view));
  } catch {
    // A sandboxed frame, as some CI systems show artifacts in, may keep no history.
  }
  reveal(view.anchor);
}

function step(by) {
  const shown = diffs.filter((each) => !each.hidden);
  const at = shown.indexOf(document.activeElement.closest(".diff"));
  const next = at < 0 ? shown.find((each) => each.getBoundingClientRect().top > 0) ?? shown.at(-1) : shown[at + by];
  next?.firstElementChild.focus({ preventScroll: true });
  next?.scrollIntoView();
}

function setOpen(open) {
  for (const each of diffs) if (!each.hidden) each.open = open;
}

function follow() {
  view = {};
  go(viewOf(location.hash), { replace: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (one("#side").matches(":popover-open")) one("#side").hidePopover();
  go(viewOf(link.getAttribute("href")));
  if (!view.anchor) scrollTo(0, 0);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === filter) {
    if (event.key === "Escape") go({ q: "" }, { replace: true });
    if (event.key === "Escape" || event.key === "Enter") one("main").focus({ preventScroll: true });
  } else if (event.key === "/") {
    event.preventDefault();
    filter.select();
  } else if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  }
});

filter.addEventListener("input", () => go({ q: filter.value }, { replace: true }));
one("#filtered button").addEventListener("click", () => {
  go({ stack: "", action: "", q: "" });
  one("main").focus({ preventScroll: true });
});
for (const each of actions) {
  each.addEventListener("click", () => go({ action: each.ariaPressed === "true" ? "" : each.value }));
}
one("#unfold")?.addEventListener("click", () => setOpen(true));
one("#fold")?.addEventListener("click", () => setOpen(false));
addEventListener("popstate", follow);

for (const each of all("#controls, #keys")) each.hidden = false;
show(filter, sections.length > 0);
show(one("#menu"), sections.length + nodes.length > 0);
follow();
