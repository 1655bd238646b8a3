import { follow } from "./live.js";
import { dropOutdatedToasts, handleActions } from "./actions.js";
import { handleKeys } from "./keys.js";
import { loadFiles } from "./files.js";
import { followLog, openAtFailure } from "./log.js";
import { openPage } from "./open.js";
import { handleReview } from "./review.js";

const root = document.documentElement;

document.getElementById("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen;
  if (chosen === system) delete localStorage.theme;
  else localStorage.theme = chosen;
};

// span writes seconds as the server does: 42s, 5m10s, 3h07m, 12d.
function span(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  const two = (n) => String(Math.floor(n)).padStart(2, "0");
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m${two(s % 60)}s`;
  if (s < 48 * 3600) return `${Math.floor(s / 3600)}h${two((s % 3600) / 60)}m`;
  return `${Math.floor(s / 86400)}d`;
}

function tick() {
  for (const time of document.querySelectorAll("time[data-tick]")) {
    const passed = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const shown = { ago: `${span(passed)} ago`, since: span(passed), until: span(-passed) }[time.dataset.tick];
    if (time.firstChild.data !== shown) time.firstChild.data = shown;
  }
}

function filter() {
  const words = document.getElementById("filter")?.value.toLowerCase().split(/\s+/) ?? [];
  for (const row of document.querySelectorAll(".rows tbody tr, .file, .file-list li")) {
    const text = (row.dataset.path ?? `${row.textContent} ${row.dataset.also ?? ""}`).toLowerCase();
    const hidden = !words.every((word) => text.includes(word));
    if (row.hidden !== hidden) row.hidden = hidden;
  }
}

// trace marks the edges of the task under the pointer or the focus.
function trace() {
  const unit = document.querySelector(".node:hover, .node:focus")?.dataset.unit;
  for (const edge of document.querySelectorAll(".edge")) {
    edge.classList.toggle("traced", edge.dataset.from === unit || edge.dataset.to === unit);
  }
}

// A graph that is larger than its frame opens at the work that is under way.
function centre(canvas) {
  const active = canvas.querySelector(".node.running, .node.checking, .node.failed")?.getBoundingClientRect();
  if (!active) return;
  const frame = canvas.getBoundingClientRect();
  if (active.right > frame.right) canvas.scrollLeft = active.left - frame.left - frame.width / 3;
  if (active.bottom > frame.bottom) canvas.scrollTop = active.top - frame.top - frame.height / 3;
}

handleKeys();
if (await openPage()) {
  const canvas = document.getElementById("canvas");
  if (canvas) centre(canvas);
  addEventListener("input", (event) => event.target.id === "filter" && filter());
  for (const type of ["pointerover", "focusin"]) canvas?.addEventListener(type, trace);
  setInterval(tick, 1000);
  addEventListener("toggle", openAtFailure, true);
  const updateReview = handleReview();
  const update = () => [tick, filter, trace, openAtFailure, loadFiles, updateReview, dropOutdatedToasts].forEach((step) => step());
  update();
  follow(update);
  handleActions();
  followLog();
} else {
  document.getElementById("connection").hidden = true;
}
