// Every change is a form that names a route of the API. These go on the form, its button or a chosen option:
//
//   data-api="POST /api/…"   {name} takes that field's value
//   data-body='{…}'          fixed members of the JSON body
//   data-bare                the fields are not sent
//   data-as="reason"         the form's one field is sent under this name
//   data-first="POST /api/…" a route to call before, with no body
//   data-append="rules"      the fields make one more item of that list in the body
//   data-then="/…/{id}"      where to go afterwards; {name} comes from the answer
//   data-done="…"            what to say afterwards; {name} comes from the answer
//   data-confirm="…"         a question to ask first
//
// On a field: data-clear empties it after a success, data-nullable sends null for blank, and data-list joins checkboxes.

import { dress, refresh, start } from "./live.js";

function valueOf(field) {
  if (field.type === "checkbox" && "list" in field.dataset) {
    return [...field.form.querySelectorAll(`[name=${field.name}]:checked`)].map((box) => box.value);
  }
  if (field.type === "checkbox") return field.checked;
  if (field.value.trim() === "") return "nullable" in field.dataset ? null : undefined;
  return field.type === "number" ? field.valueAsNumber : field.value;
}

function send(api, body) {
  const [method, url] = api.split(" ");
  return fetch(url, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

async function request(form, settings) {
  const isGiven = (field) => field.name && !field.matches(":disabled") && (field.type !== "radio" || field.checked);
  const entry = (field) => [settings.as ?? field.name, valueOf(field)];
  const fields = Object.fromEntries([...form.elements].filter(isGiven).map(entry));
  const api = settings.api.replace(/\{(\w+)\}/g, (_, name) => {
    const value = fields[name];
    delete fields[name];
    return encodeURIComponent(value);
  });
  const fixed = JSON.parse(settings.body ?? "{}");
  const list = settings.append;
  const body = list ? { [list]: [...fixed[list], fields] } : { ...("bare" in settings ? {} : fields), ...fixed };
  const first = settings.first && (await send(settings.first));
  return first && !first.ok ? first : send(api, body);
}

// A form can vanish with its card, so what it has to say may go to the page's own notice.
function tell(form, text, isError) {
  const note = (form.isConnected && form.querySelector("[data-note]")) || document.getElementById("notice");
  note.textContent = text;
  note.classList.toggle("refused", isError);
}

async function submit(form, settings) {
  const typed = new Map([...form.querySelectorAll("[data-clear]")].map((field) => [field, field.value]));
  const response = await request(form, settings).catch(() => null);
  if (!response) return tell(form, "The server cannot be reached. What you typed is kept; try again.", true);
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const answer = (isJson && JSON.parse((await response.text()) || "{}")) || {};
  if (response.status === 401) return tell(form, "You are signed out. Sign in again in another tab.", true);
  const fill = (text) => text.replace(/\{(\w+)\}/g, (_, name) => answer[name]);
  if (response.ok && settings.then) return location.assign(fill(settings.then));
  if (response.ok) for (const [field, sent] of typed) if (field.value === sent) field.value = "";
  await refresh();
  // A saved field follows the server again.
  if (response.ok && settings.api.startsWith("PATCH")) form.reset();
  if (response.ok) tell(form, fill(settings.done ?? ""), false);
  else tell(form, answer.detail ?? `The server answered ${response.status}. Its log says why.`, true);
  if (document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const settings = { ...form.dataset, ...form.querySelector("option:checked")?.dataset, ...event.submitter?.dataset };
  if (!settings.api) return;
  event.preventDefault();
  if (form.ariaBusy || (settings.confirm && !confirm(settings.confirm))) return;
  form.ariaBusy = "true";
  document.getElementById("notice").textContent = "";
  try {
    tell(form, "", false);
    await submit(form, settings);
  } finally {
    form.ariaBusy = null;
    dress();
  }
});

document.addEventListener("keydown", (event) => {
  const field = event.target;
  if (event.key !== "Enter" || event.isComposing || !field.form) return;
  // Enter in a reason must not press the card's first button, which approves.
  if (field.matches(".decide input")) return event.preventDefault();
  const sendsAtOnce = field.id === "message" && !event.shiftKey && matchMedia("(hover: hover)").matches;
  if (field.localName === "textarea" && (sendsAtOnce || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    field.form.requestSubmit();
  }
});

document.getElementById("notice").addEventListener("click", (event) => (event.target.textContent = ""));
start();
