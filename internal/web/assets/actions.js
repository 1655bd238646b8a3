import { request } from "./access.js";
import { refresh } from "./live.js";

// handleActions sends the page's forms without leaving it, and asks first where one says so.
export function handleActions() {
  const main = document.getElementById("main");
  // The first click of a double click may take its row away, and the second would hit the row that has moved up.
  main.addEventListener("click", (event) => event.detail > 1 && event.target.closest("form button") && event.preventDefault());
  main.addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.target.hasAttribute("action")) send(event.target);
  });
}

// send performs a form's action. The form gets the event "sent", with the fields, if that has succeeded.
export async function send(form) {
  if (form.hasAttribute("aria-busy")) return;
  // Read now: the page may change while the person thinks.
  const address = form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form));
  const button = form.querySelector("button");
  if (form.dataset.confirm) {
    if (!(await ask(form.dataset, button))) return;
    body.set("confirmed", "yes");
  }
  const label = button.lastChild.data;
  form.setAttribute("aria-busy", "true");
  if (form.dataset.busy) button.lastChild.data = form.dataset.busy;
  const undo = "undo" in form.dataset && (() => post(address, new URLSearchParams({ undo: "yes" })).then(refresh));
  if (await post(address, body, undo)) {
    clear(form, body);
    form.dispatchEvent(new CustomEvent("sent", { detail: body }));
  }
  if (form.dataset.busy) button.lastChild.data = label;
  form.removeAttribute("aria-busy");
  refresh();
}

// clear empties the fields that have been sent, unless the person has typed on.
function clear(form, sent) {
  for (const field of form.querySelectorAll("textarea, .fields input")) {
    if (field.value === sent.get(field.name).replaceAll("\r\n", "\n")) field.value = "";
  }
}

function ask({ confirm, detail }, button) {
  const dialog = document.getElementById("confirm");
  const yes = document.getElementById("confirm-yes");
  document.getElementById("confirm-question").textContent = confirm;
  document.getElementById("confirm-detail").textContent = detail;
  yes.textContent = button.textContent;
  yes.className = button.className;
  dialog.returnValue = "no";
  dialog.showModal();
  // The close event of an earlier question may come only now.
  return new Promise((resolve) => (dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes")));
}

// refusals has the toast of each action that has failed, by its address.
const refusals = new Map();
const subjectOf = (address) => address.replace(/\/[^/]*$/, "");

async function post(address, body, undo) {
  const refuse = (lines) => {
    refusals.get(address)?.note.remove();
    refusals.set(address, { note: toast("failed", lines) });
    return false;
  };
  try {
    const response = await request(address, { method: "POST", body });
    if (response.headers.get("Content-Type") !== "application/json") throw new Error(await response.text());
    const { error, message, warnings = [] } = await response.json();
    if (error) return refuse([error.message, error.hint]);
    for (const [refused, { note }] of refusals) {
      if (subjectOf(refused) === subjectOf(address)) note.remove();
    }
    toast(warnings.length ? "needs-input" : "done", [message, ...warnings], undo);
    return true;
  } catch (error) {
    return refuse(["The server did not confirm this", error.message]);
  }
}

// dropOutdatedToasts takes away a refusal once its action, still offered after it, has been dealt with elsewhere.
export function dropOutdatedToasts() {
  for (const [address, refusal] of refusals) {
    const offered = [...document.forms].some((form) => form.getAttribute("action") === address);
    if (refusal.offered && !offered) refusal.note.remove();
    refusal.offered = offered && (refusal.offered || refusal.seen);
    refusal.seen = true; // the first page may have been read before the refusal
  }
}

// toast tells how an action went. Only plain success goes away by itself.
function toast(look, lines, undo) {
  const note = document.getElementById("toast").content.firstElementChild.cloneNode(true);
  note.classList.add(look);
  note.querySelector("use").setAttribute("href", `#i-${look}`);
  for (const line of lines.filter(Boolean)) {
    note.querySelector("div").appendChild(document.createElement("p")).textContent = line;
  }
  const [undoButton, close] = note.querySelectorAll("button");
  close.onclick = () => note.remove();
  undoButton.onclick = () => {
    note.remove();
    undo();
  };
  if (!undo) undoButton.remove();
  document.getElementById("toasts").append(note);
  if (look === "done") setTimeout(() => note.remove(), undo ? 15000 : 5000);
  return note;
}
