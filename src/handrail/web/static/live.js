// Keeps the page equal to what the server would render now. The stream only says that something has changed,
// so a lost message costs nothing: the next fetch brings the whole state.

import { morph, morphChildren } from "./morph.js";

const RETRY_MS = 1000;
const SILENCE_MS = 40_000;
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const CALENDAR = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const loaded = new WeakMap();
let stream, timer, next;
let last = Promise.resolve();
let drafts = {};

const page = () => document.getElementById("page");

// Resolves once the page shows a state no older than the call.
export function refresh() {
  next ??= last.then(() => {
    const shown = update();
    next = null;
    last = Promise.allSettled([shown]);
    return shown;
  });
  return next;
}

async function update() {
  try {
    const response = await fetch(page().dataset.url, { signal: AbortSignal.timeout(SILENCE_MS) });
    if (response.redirected || response.status === 404) return location.reload();
    if (!response.ok) return reconnect();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = fresh.title;
    keepingTheEnd(() => {
      morph(page(), fresh.getElementById("page"));
      dress();
    });
  } catch (error) {
    console.warn("The page could not be brought up to date.", error);
    reconnect();
  }
}

// A reader at the end of a conversation stays at its end.
function keepingTheEnd(change) {
  const atEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 60;
  const following = [...document.querySelectorAll("[data-follow]")].filter(atEnd);
  change();
  for (const box of following) box.scrollTop = box.scrollHeight;
}

// What only the browser knows: the reader's time zone, choices and open folds, and text in flight.
export function dress() {
  for (const time of document.querySelectorAll("time:not([title])")) {
    const at = new Date(time.dateTime);
    time.textContent = (at.toDateString() === new Date().toDateString() ? CLOCK : CALENDAR).format(at);
    time.title = time.dateTime;
  }
  for (const hint of document.querySelectorAll("[data-hint-of]")) {
    hint.textContent = document.getElementById(hint.dataset.hintOf).selectedOptions[0]?.dataset.hint ?? "";
  }
  for (const draft of document.querySelectorAll("[data-draft]")) draft.textContent = drafts[draft.dataset.draft] ?? "";
  for (const part of document.querySelectorAll("[data-src]")) {
    if (loaded.get(part) !== part.dataset.src && !part.closest("details:not([open])")) load(part);
  }
}

async function load(part) {
  const source = part.dataset.src;
  loaded.set(part, source);
  const response = await fetch(source, { redirect: "error" }).catch(() => null);
  const isHtml = response?.headers.get("Content-Type")?.startsWith("text/html");
  const html = isHtml && (await response.text());
  if (loaded.get(part) !== source) return;
  if (!response?.ok) loaded.delete(part);
  const fresh = document.createElement("div");
  if (isHtml) fresh.innerHTML = html;
  else fresh.textContent = "This could not be loaded. It is tried again at the next change.";
  keepingTheEnd(() => morphChildren(part, fresh));
}

function connect() {
  disconnect();
  if (!page().dataset.live || document.hidden) return;
  stream = new EventSource(page().dataset.live);
  stream.onopen = () => (document.getElementById("offline").hidden = true);
  stream.onerror = reconnect;
  expectWord();
  for (const name of ["changed", "drafts", "beat"]) stream.addEventListener(name, expectWord);
  stream.addEventListener("changed", refresh);
  stream.addEventListener("drafts", ({ data }) => {
    const before = Object.keys(drafts);
    drafts = JSON.parse(data);
    // A finished draft stays on screen until the stored reply takes its place.
    if (before.some((agent) => !(agent in drafts))) refresh();
    else keepingTheEnd(dress);
  });
}

// A connection can die with no error, as when a laptop changes networks.
function expectWord() {
  clearTimeout(timer);
  timer = setTimeout(reconnect, SILENCE_MS);
}

function disconnect() {
  clearTimeout(timer);
  stream?.close();
}

function reconnect() {
  disconnect();
  timer = setTimeout(() => {
    document.getElementById("offline").hidden = false;
    connect();
  }, RETRY_MS);
}

export function start() {
  dress();
  if (!location.hash) for (const box of document.querySelectorAll("[data-follow]")) box.scrollTop = box.scrollHeight;
  // A browser allows six connections to a host, so a tab out of sight gives its own back.
  document.addEventListener("visibilitychange", connect);
  addEventListener("pagehide", disconnect);
  document.addEventListener("toggle", dress, true);
  document.addEventListener("change", dress);
  connect();
}
