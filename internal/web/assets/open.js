import { request, takeToken } from "./access.js";

// A browser sends no token when it follows a link, so it gets a blank page. This file fetches what the link meant.

const main = document.getElementById("main");
const place = () => `scroll ${location.pathname}${location.search}`;

// openPage fills the page if it is blank, and reports whether it is then one of the dashboard's pages.
export async function openPage() {
  main.addEventListener("click", download);
  addEventListener("pagehide", () => (sessionStorage[place()] = scrollY));
  try {
    await takeToken();
    return !document.getElementById("blank") || (await fill(await request(location.href)));
  } catch (error) {
    const blank = document.getElementById("blank");
    if (blank) {
      blank.hidden = false;
      document.getElementById("reason").textContent = error.message.replaceAll("`", "");
    } else explain(error.message);
    addEventListener("storage", ({ key }) => key === "token" && location.reload());
    return false;
  }
}

async function fill(response) {
  if (!response.headers.get("Content-Type").startsWith("text/html")) {
    if (!response.ok) throw new Error(await response.text());
    await (response.headers.has("Content-Disposition") ? save(response) : showText(response));
    return false;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  document.querySelector(".bar nav").replaceWith(page.querySelector(".bar nav"));
  main.replaceChildren(...page.getElementById("main").childNodes);
  restoreScroll();
  return true;
}

function explain(words) {
  const banner = document.getElementById("offline");
  banner.textContent = words;
  banner.hidden = false;
}

// restoreScroll does what the browser tried while the page was still blank.
function restoreScroll() {
  const returned = performance.getEntriesByType("navigation")[0].type !== "navigate";
  if (returned && place() in sessionStorage) scrollTo(0, sessionStorage[place()]);
  else document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

async function showText(response) {
  const text = main.appendChild(document.createElement("pre"));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let part; !(part = await reader.read()).done; ) text.append(part.value);
}

function download(event) {
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  request(link.href).then(save).catch((error) => explain(`The download has failed: ${error.message}`));
}

async function save(response) {
  if (!response.ok) throw new Error(await response.text());
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").match(/filename\*?=(?:utf-8''|")?([^"]*)/)[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
