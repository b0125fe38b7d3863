// Keeps the page current in place, and adds keys and copy buttons. Pages also work without it.
"use strict";

const PAUSE_MS = 200;
const RETRY_MS = 2000;
const TYPING_MS = 120;
const SILENCE_MS = 60_000; // the server answers within half of that

const main = document.getElementById("main");
const ago = new Intl.RelativeTimeFormat("en", { style: "narrow", numeric: "always" });
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

function showAges(root) {
  for (const time of root.querySelectorAll("time")) {
    const minutes = Math.floor((Date.now() - Date.parse(time.dateTime)) / 60_000);
    if (Number.isNaN(minutes)) continue;
    const [unit, size] = minutes >= 2880 ? ["day", 1440] : minutes >= 120 ? ["hour", 60] : ["minute", 1];
    const words = minutes < 1 ? "just now" : ago.format(-Math.floor(minutes / size), unit);
    if (time.textContent !== words) time.textContent = words;
  }
}

// Changes only what differs, so that focus, selection, scrolling, open folds and typing stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const key = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const spare = Map.groupBy([...old.childNodes].reverse(), key);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.pop(), node]);
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  showAges(fresh);
  document.title = fresh.title;
  for (const part of fresh.querySelectorAll("[data-live]")) morph(document.getElementById(part.id), part);
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // it has moved
}

let following = new AbortController();

// A page that is out of sight does not follow: a browser has only six connections to a server.
async function follow() {
  following.abort();
  const { signal } = (following = new AbortController());
  while (!signal.aborted && !document.hidden) {
    try {
      const answer = await fetch(location.href, {
        headers: { "If-None-Match": `"${main.dataset.etag}"` },
        cache: "no-store",
        signal: AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]),
      });
      if (answer.ok) show(await answer.text());
      else if (answer.status !== 304) throw new Error(answer.statusText);
      document.body.classList.remove("lost");
      await sleep(PAUSE_MS);
    } catch {
      if (signal.aborted) return;
      document.body.classList.add("lost");
      main.dataset.etag = "lost"; // so that the next answer comes at once
      await sleep(RETRY_MS);
    }
  }
}

let typing;

function filter(event) {
  event.preventDefault();
  const given = [...new FormData(document.getElementById("filters"))].filter(([, value]) => value);
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams(given)}`);
    follow();
  }, TYPING_MS);
}

function step(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const at = stops.indexOf(document.activeElement);
  stops[at < 0 ? 0 : at + by]?.focus();
}

const KEYS = {
  "/": () => document.getElementById("q")?.select(),
  j: () => step(1),
  k: () => step(-1),
  u: () => document.querySelector("[data-up]")?.click(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.target.id === "q" && event.key === "ArrowDown" ? "j" : event.key;
  if (key in KEYS && (key !== event.key || !event.target.matches("input, select"))) {
    event.preventDefault();
    KEYS[key]();
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
  await sleep(1500);
  target.textContent = "Copy";
});

document.addEventListener("input", filter);
document.addEventListener("submit", filter);
document.addEventListener("visibilitychange", follow);
addEventListener("pagehide", () => following.abort());
addEventListener("pageshow", follow);
setInterval(() => showAges(document), 20_000);
showAges(document);
