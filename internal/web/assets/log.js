import { request } from "./access.js";

const mostText = 1 << 20; // characters that the page holds; the rest is fetched again if the person scrolls back
const mostParts = 2000;

// followLog adds a job's new output as it comes, and earlier or later output on request.
export function followLog() {
  const log = document.getElementById("log");
  if (!log) return;
  const [parts, earlier, later] = ["parts", "earlier", "later"].map((id) => document.getElementById(id));
  const unfinished = document.querySelector("#unfinished div");
  const atBottom = () => log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  let next = parts.lastElementChild.dataset.next;
  let ended = "ended" in parts.lastElementChild.dataset;

  const load = async (query) => {
    const response = await request(`${log.dataset.source}?${query}`);
    if (!response.ok) throw new Error(response.statusText);
    const part = new DOMParser().parseFromString(await response.text(), "text/html").body.firstElementChild;
    document.getElementById("log-size").textContent = part.dataset.size;
    ended = "ended" in part.dataset;
    return part;
  };
  // steadily makes a change above what is in view, without moving that.
  const steadily = (change) => {
    const below = log.scrollHeight - log.scrollTop;
    change();
    log.scrollTop = log.scrollHeight - below;
  };
  const full = () => parts.children.length > mostParts || (parts.children.length > 1 && parts.textContent.length > mostText);

  const append = async (query) => {
    const part = await load(query);
    const stick = later.hidden && atBottom();
    next = part.dataset.next;
    if (part.hasChildNodes() || unfinished.textContent !== part.dataset.unfinished) {
      if (part.hasChildNodes()) parts.append(part);
      unfinished.textContent = part.dataset.unfinished;
      document.getElementById("silent").hidden = true;
      while (full()) steadily(() => (parts.firstElementChild.remove(), (earlier.hidden = false)));
      if (stick) log.scrollTop = log.scrollHeight;
    }
    // Someone who has scrolled up to read is not overrun: the log waits for them.
    later.hidden = "atEnd" in part.dataset || stick;
  };
  const prepend = async () => {
    if (earlier.hidden) return; // a click that waited its turn while the start came
    const part = await load(`before=${parts.firstElementChild.dataset.from}`);
    steadily(() => {
      parts.prepend(part);
      earlier.hidden = Number(part.dataset.from) <= Number(part.dataset.start);
    });
    while (full()) {
      parts.lastElementChild.remove();
      next = parts.lastElementChild.dataset.next;
      later.hidden = false;
      unfinished.textContent = "";
    }
  };

  // One load at a time, so that no part comes twice. The page's banner tells of a server that is gone.
  let queue = Promise.resolve();
  const inTurn = (task) => (queue = queue.then(task).catch(() => {}));
  earlier.onclick = (event) => (event.preventDefault(), inTurn(prepend));
  later.onclick = (event) => (event.preventDefault(), inTurn(() => append(`from=${next}`)));
  const poll = async () => {
    if (!document.hidden) await inTurn(() => later.hidden && append(`from=${next}${atBottom() ? "&follow" : ""}`));
    setTimeout(poll, ended ? 1000 : 250); // an ended job may be resumed
  };
  if (!location.search.includes("from=")) log.scrollTop = log.scrollHeight;
  poll();
}

const failure = /^.*?(\bFAIL|\bnot ok\b|\b\w*Error\b|\bERROR\b|\berror(\[\w+\])?:|\bpanic(ked)?\b|\bTraceback\b|[✗✘×])/m;
const opened = new WeakMap();

// openAtFailure scrolls the output of each check to its first line that tells of a failure, or else to its end.
// It does so once for each text, so that it never takes the place from someone who is reading.
export function openAtFailure() {
  for (const output of document.querySelectorAll("details[open] .output")) {
    const text = output.lastChild;
    if (!text?.data || opened.get(output) === text.data) continue;
    opened.set(output, text.data);
    output.scrollTop = output.scrollHeight;
    const found = output.closest(".attempt").querySelector("summary .failed") && failure.exec(text.data);
    if (!found) continue;
    const line = new Range();
    line.setStart(text, found.index);
    line.setEnd(text, found.index + 1);
    output.scrollTop += line.getBoundingClientRect().top - output.getBoundingClientRect().top - 48;
  }
}
