import { send } from "./actions.js";

// The person's comments stay in this browser until they are sent, so that a reload or a restart of the server loses none.
// Each is {to, path, line, removed, code, text}, where to is the address that revises its job or task.

let review, comments;
const stored = (name) => `${name} ${review.dataset.work}`;
const read = (name) => JSON.parse(localStorage[stored(name)] ?? "null");
const written = () => comments.filter((comment) => comment.text.trim());
const editors = new WeakMap(); // the row of each comment

// handleReview serves the Changes page, and returns what to call after each refresh.
export function handleReview() {
  review = document.getElementById("review");
  if (!review) return () => {};
  comments = read("comments") ?? [];
  review.addEventListener("click", ({ target }) => target.matches(".diff tr:not(.comment) > td:not(:last-child)") && edit(target.parentElement));
  review.addEventListener("keydown", chooseLine);
  review.addEventListener("lines", ({ target }) => restore(target));
  review.addEventListener("formdata", addComments, true);
  review.addEventListener("sent", forgetSent, true);
  review.addEventListener("submit", ({ target }) => target.closest(".comment") && target.closest(".diff").focus());
  review.querySelector("#unsent button").onclick = sendAll;
  addEventListener("storage", ({ key }) => key === stored("comments") && reread());
  review.querySelectorAll(".file").forEach(restore);
  list();
  return followWork;
}

// followWork tells of work that has changed under the page. After a revision it goes to what is new.
function followWork() {
  const now = document.getElementById("heading")?.dataset ?? {};
  const moved = now.version !== review.dataset.version;
  document.getElementById("moved").hidden = !moved || "busy" in now;
  if ("landed" in now && !("busy" in now) && read("reviewed")?.version !== now.version) delete localStorage[stored("reviewed")];
  const reviewed = read("reviewed");
  if (!reviewed || reviewed.version === now.version || "busy" in now || document.activeElement.matches("textarea:not(:placeholder-shown)")) return;
  const asked = new URLSearchParams(location.search).has("since");
  if (reviewed.version === review.dataset.version || !asked) {
    document.getElementById("heading").dataset.busy = ""; // once is enough
    location.replace(`?since=${reviewed.range}`);
  }
}

function describe(row) {
  const [before, after, code] = row.cells;
  return {
    to: row.closest(".piece").dataset.revise,
    path: row.closest(".file").dataset.path,
    line: Number(after.textContent || before.textContent),
    removed: row.matches(".remove"),
    code: [...code.childNodes].filter((node) => !node.matches?.(".end")).map((node) => node.textContent).join("").slice(0, 200),
  };
}

const isAbout = (comment, line) => ["path", "line", "removed", "code"].every((key) => comment[key] === line[key]);

function edit(row) {
  const line = describe(row);
  if (!line.to || !line.line) return;
  let comment = comments.find((comment) => isAbout(comment, line));
  if (!comment) comments.push((comment = { ...line, text: "" }));
  if (!editors.get(comment)?.isConnected) addEditor(row, comment);
  editors.get(comment).querySelector("textarea").focus();
}

function addEditor(row, comment) {
  const editor = document.getElementById("comment").content.firstElementChild.cloneNode(true);
  const field = editor.querySelector("textarea");
  field.value = comment.text;
  field.oninput = () => {
    comment.text = field.value;
    save();
  };
  field.onblur = () => field.value.trim() || !document.hasFocus() || setTimeout(remove, 200, comment); // not under a click that is on its way
  editor.querySelector("button").onclick = () => remove(comment);
  editors.set(comment, editor);
  row.after(editor);
}

// restore puts comments under their lines. One whose line has changed since stays in its list, and is still sent.
function restore(file) {
  for (const comment of comments.filter(({ path }) => path === file.dataset.path)) {
    const row = [...file.querySelectorAll("tr:not(.comment)")].find((row) => isAbout(comment, describe(row)));
    if (row && !editors.get(comment)?.isConnected) addEditor(row, comment);
  }
}

// reread takes what another tab has written.
function reread() {
  for (const comment of comments) editors.get(comment)?.remove();
  comments = read("comments") ?? [];
  review.querySelectorAll(".file").forEach(restore);
  list();
}

function remove(comment) {
  comments = comments.filter((other) => other !== comment);
  editors.get(comment)?.remove();
  save();
}

function save() {
  if (written().length) localStorage[stored("comments")] = JSON.stringify(written());
  else delete localStorage[stored("comments")];
  list();
}

const element = (tag, textContent, more) => Object.assign(document.createElement(tag), { textContent }, more);
const formOf = (address) => [...document.forms].find((form) => form.getAttribute("action") === address);
const unsent = () => written().filter(({ to }) => formOf(to));

// list shows each piece's comments in the form that sends them, and their number in the bar.
function list() {
  for (const list of review.querySelectorAll(".comments")) {
    const own = written().filter(({ to }) => to === list.closest("form").getAttribute("action"));
    list.replaceChildren(...own.map((comment) => {
      const item = element("li");
      const onclick = () => editors.get(comment)?.querySelector("textarea").focus();
      item.append(element("b", `${comment.path}:${comment.line}`, { className: "mono", onclick }), element("span", comment.text),
        element("a", "Delete", { href: "#", onclick: (event) => (event.preventDefault(), remove(comment)) }));
      return item;
    }));
  }
  const [count, pieces] = [unsent().length, new Set(unsent().map(({ to }) => to)).size];
  const bar = document.getElementById("unsent");
  bar.hidden = !count;
  bar.firstChild.textContent = `${count} comment${count === 1 ? "" : "s"}${pieces > 1 ? ` on ${pieces} tasks` : ""}`;
}

function addComments({ target, formData }) {
  for (const comment of written()) {
    if (comment.to === target.getAttribute("action")) formData.append("comment", JSON.stringify(comment));
  }
}

function forgetSent({ target, detail }) {
  if (!target.getAttribute("action").endsWith("/revise")) return;
  const { version, range } = review.dataset;
  localStorage[stored("reviewed")] = JSON.stringify({ version, range });
  comments.filter((comment) => detail.getAll("comment").includes(JSON.stringify(comment))).forEach(remove);
}

// sendAll gives each job or task its comments as one revision.
async function sendAll({ currentTarget: button }) {
  button.disabled = true;
  for (const address of new Set(unsent().map(({ to }) => to))) await send(formOf(address));
  button.disabled = false;
}

function chooseLine(event) {
  const table = event.target;
  if (!table.matches(".diff") || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...table.querySelectorAll("tr:not(.comment, .hunk)")];
  const chosen = table.querySelector(".chosen");
  const step = { ArrowDown: 1, ArrowUp: -1, c: 0, Enter: 0 }[event.key];
  const row = step === undefined ? null : chosen ? rows[rows.indexOf(chosen) + step] : (table.querySelector(".add, .remove") ?? rows[0]);
  if (!row) return;
  event.preventDefault();
  chosen?.classList.remove("chosen");
  row.classList.add("chosen");
  row.scrollIntoView({ block: "nearest" });
  if (!step) edit(row);
}
