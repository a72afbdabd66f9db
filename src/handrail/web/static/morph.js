// Makes a part of the page equal to its fresh copy while keeping the nodes that are there,
// so typed text, focus, open folds and scroll positions stay.

const sources = new WeakMap();
// A card can leave for a moment and come back, and a half-typed answer comes back with it.
const setAside = new Map();
const chosen = new WeakSet();
document.addEventListener("change", (event) => chosen.add(event.target));

// A new default replaces the reader's choice only where the choice yields, and nothing has been typed for it.
const keepsChoice = (select) => chosen.has(select) && document.getElementById(select.dataset.yieldsUntil)?.value !== "";

export function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.isEqualNode(fresh) || (node.dateTime && node.dateTime === fresh.dateTime)) return;
  if (node.localName === "li") {
    // A list can be long, and the browser's own edits keep its items from ever being equal to fresh ones.
    const source = fresh.outerHTML;
    if (sources.get(node) === source) return;
    sources.set(node, source);
  }
  if (node.hasAttribute("data-note") && fresh.hasAttribute("data-note")) return;
  // A script fills what is marked data-own.
  const isOwn = node.hasAttribute("data-own") && fresh.hasAttribute("data-own");
  copyAttributes(node, fresh);
  const choice = node.localName === "select" && keepsChoice(node) && node.selectedOptions[0];
  if (!isOwn) morphChildren(node, fresh);
  if (choice?.isConnected) choice.selected = true;
}

function copyAttributes(node, fresh) {
  const isTheReaders = (name) => name === "open" || name === "aria-busy";
  for (const { name, value } of fresh.attributes) {
    if (!isTheReaders(name) && node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of node.getAttributeNames()) {
    if (!isTheReaders(name) && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
}

// Nodes pair up by id, a form by its route, and the rest by kind and order.
function keyed(parent) {
  const seen = new Map();
  return new Map(
    [...parent.childNodes].map((child) => {
      const kind = [child.nodeName, child.getAttribute?.("id"), child.localName === "form" && child.dataset.api].join();
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${kind} ${seen.get(kind)}`, child];
    }),
  );
}

export function morphChildren(parent, fresh) {
  const present = keyed(parent);
  const wanted = keyed(fresh);
  for (const [key, child] of present) {
    if (wanted.has(key)) continue;
    if (child.localName === "article" && child.querySelector("textarea")?.value) setAside.set(key, child);
    child.remove();
  }
  let cursor = parent.firstChild;
  for (const [key, child] of wanted) {
    const kept = present.get(key) ?? setAside.get(key);
    // Moving an element would drop its focus and reload its frames, so text steps aside until its own turn.
    while (kept?.nodeType === Node.ELEMENT_NODE && cursor?.nodeType === Node.TEXT_NODE) {
      const text = cursor;
      cursor = cursor.nextSibling;
      text.remove();
    }
    if (kept && kept === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(kept ?? child, cursor);
    if (kept) morph(kept, child);
  }
}
