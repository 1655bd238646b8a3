import { openStream, request } from "./access.js";
import { morph } from "./morph.js";

const main = document.getElementById("main");
const tabs = new BroadcastChannel("changes");
const gap = 100; // milliseconds between two refreshes
const silence = 6000; // three of the server's heartbeats
let afterRefresh, refreshing, behind, watchdog;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// follow keeps the page up to date while it is visible, and calls after each time that it has.
export function follow(after) {
  afterRefresh = after;
  tabs.onmessage = ({ data }) => hear(data);
  let stop;
  const adapt = () => {
    stop?.abort();
    clearTimeout(watchdog);
    if (document.hidden) return;
    expectNotice();
    stop = new AbortController();
    const { signal } = stop;
    // A browser opens only six connections to one server, so all tabs share one stream.
    navigator.locks.request("changes", { signal }, () => listen(signal)).catch(() => {});
  };
  document.addEventListener("visibilitychange", () => {
    adapt();
    refresh();
  });
  adapt();
}

// listen passes the stream's notices on to every tab until signal aborts.
async function listen(signal) {
  const tell = (connected) => {
    tabs.postMessage(connected);
    hear(connected);
  };
  while (!signal.aborted) {
    const source = openStream("/api/changes");
    await new Promise((resolve) => {
      signal.onabort = resolve;
      source.onmessage = () => tell(true);
      source.onerror = () => {
        tell(false);
        // A dropped stream reconnects by itself. A refused one does not, though another tab may bring a new token.
        if (source.readyState === EventSource.CLOSED) setTimeout(resolve, 3000);
      };
    });
    source.close();
  }
}

// A suspended server keeps its connections open, so only its silence tells.
function expectNotice() {
  clearTimeout(watchdog);
  if (!document.hidden) watchdog = setTimeout(() => hear(false), silence);
}

function hear(connected) {
  expectNotice();
  if (connected) refresh();
  else show("The dashboard's server does not answer, so this page may be out of date. If you have started it again, open the new address that it printed.");
}

function show(trouble) {
  const light = document.getElementById("connection");
  const banner = document.getElementById("offline");
  light.textContent = trouble ? "Offline" : "Live";
  light.className = trouble ? "failed" : "done";
  banner.hidden = !trouble;
  if (banner.textContent !== trouble) banner.textContent = trouble;
}

// refresh fetches the page again. Calls that come meanwhile are served by one more fetch.
export async function refresh() {
  behind = true;
  if (refreshing || document.hidden) return;
  refreshing = true;
  while (behind) {
    behind = false;
    try {
      let fresh = await load({ "Oarlock-Refresh": "1" });
      // A refresh leaves out what the page keeps. If some of that is new, it takes the whole page.
      if ([...fresh.querySelectorAll("[data-keep]:not([data-keep] *)")].some((kept) => !document.getElementById(kept.id))) fresh = await load({});
      document.title = fresh.title;
      morph(main, fresh.getElementById("main"));
      afterRefresh();
      show("");
    } catch (error) {
      show(`This page may be out of date: ${error.message}`);
    }
    await sleep(gap);
  }
  refreshing = false;
}

async function load(headers) {
  const response = await request(location.href, { headers });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  // A passing fault must not replace the page, and with it what the person has typed.
  if (!response.ok && response.status !== 404) throw new Error((fresh.querySelector("main p") ?? fresh.body).textContent);
  return fresh;
}
