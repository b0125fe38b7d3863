"use strict";
// The address holds the whole view: #ANCHOR?stack=KEY&action=ACTION&q=WORDS.

const MOST_TO_OPEN = 20; // diffs or rows; a filter that leaves no more unfolds them

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
const show = (element, shown) => element.hidden === shown && (element.hidden = !shown);

let view = {};
const filter = one("#filter");
const nodes = all("#tree a");
const actions = all("#controls .chip");
const diffs = all(".diff");
const sections = all("main section").map((element) => {
  const items = all("[data-stacks]", element).map((each) => ({ element: each, ...each.dataset }));
  const link = made("a", { href: `#${element.id}`, textContent: one("h2", element).firstChild.data });
  link.append(made("span", { className: "count" }));
  one("#contents").appendChild(made("li")).append(link);
  return { element, items, link };
});

function viewOf(hash) {
  const [, anchor, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), anchor };
}

function addressOf({ anchor, ...rest }) {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#${anchor}${query && "?"}${query.replaceAll("%2F", "/")}`;
}

function textOf(item) {
  return (item.text ??= item.element.textContent.toLowerCase());
}

function applyFilter({ stack = "", action = "", q = "" }) {
  const node = nodes.find((each) => each.dataset.key === stack);
  const picked = new Set(node?.dataset.picks?.split(" "));
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const active = Boolean(stack || action || words.length);
  const matches = (item) =>
    (!stack || !item.stacks || item.stacks.split(" ").some((number) => picked.has(number))) &&
    (!action || !item.action || item.action === action) &&
    words.every((word) => textOf(item).includes(word));

  const hidden = new Map();
  let left = 0;
  for (const { element, items, link } of sections) {
    const kept = [];
    for (const item of items) {
      const shown = matches(item);
      show(item.element, shown);
      if (shown) kept.push(item.element);
      else if (item.grave) hidden.set(item.grave, (hidden.get(item.grave) ?? 0) + 1);
    }
    left += kept.length;
    const [count, total] = [kept.length, items.length].map((each) => each.toLocaleString("en"));
    one("h2 .count", element).textContent = count === total ? total : `${count} of ${total}`;
    one(".count", link).textContent = count;
    // The diffs keep their heading, or the button that emptied them would go too.
    for (const each of [element, link]) show(each, kept.length > 0 || Boolean(action && items[0].action));
    for (const fold of all(".rows > .more", element)) unfoldRows(fold, kept.length < items.length);
    if (active && kept.length <= MOST_TO_OPEN) {
      for (const each of kept) if (each.matches(".diff:not([data-long])")) each.open = true;
    }
  }

  for (const each of nodes) each.ariaCurrent = each === node ? "true" : null;
  for (const each of actions) each.ariaPressed = each.value === action;
  if (filter.value !== q) filter.value = q;
  show(one("#filtered"), active);
  const terms = [stack && `in ${stack}`, words.length && `with “${q.trim()}”`, action && `diffs that ${action}`];
  const said = stack && !node ? `This plan has no stack ${stack}` : `${left ? "Only" : "Nothing"} ${terms.filter(Boolean).join(", ")}`;
  const grave = [...hidden].map(([noun, count]) => plural(count, noun)).join(", ");
  one("#filtered div").replaceChildren(active ? `${said}. ` : "", made("strong", { textContent: grave && `Hidden: ${grave}.` }));
}

// While a list is filtered, its fold would count rows that are not there.
function unfoldRows(fold, filtered) {
  const summary = fold.firstElementChild;
  if (summary.hidden !== filtered) fold.open = summary.hidden = filtered;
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
