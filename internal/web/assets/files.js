import { request } from "./access.js";
import { colour } from "./syntax.js";

// A page has the lines of its first files only. The others are fetched, and all are coloured, as they come near the window.

const nearby = new IntersectionObserver((entries) => entries.forEach(arrive), { rootMargin: "1200px" });
const known = new WeakSet();

function arrive({ target, isIntersecting }) {
  if (!isIntersecting) return;
  nearby.unobserve(target);
  if (target.matches("table")) colour(target, target.closest(".file").dataset.path);
  else if (target.matches("figure")) loadImage(target);
  else loadLines(target);
}

// loadFiles looks after the parts of a diff that are new on the page.
export function loadFiles() {
  for (const part of document.querySelectorAll(".file :is(.diff, [data-source])")) {
    if (known.has(part)) continue;
    known.add(part);
    if (part.matches("button")) part.onclick = () => loadLines(part);
    // About the room that the lines will take, so that the page does not jump.
    if (part.dataset.soon) part.parentElement.style.minHeight = `${(Number(part.dataset.soon) + 4) * 20}px`;
    if (part.matches(".diff, [data-soon]")) nearby.observe(part);
  }
}

// loadLines puts lines in the place of the part that has the button. The file then gets the event "lines".
async function loadLines(button) {
  if (button.disabled) return;
  button.disabled = true;
  try {
    const response = await request(button.dataset.source);
    const { body } = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error((body.querySelector("main p") ?? body).textContent);
    const [part, file] = [button.parentElement, button.closest(".file")];
    // Lines that were only shortened already have what follows them.
    part.replaceWith(...(part.querySelector("table") ? [body.firstElementChild] : body.children));
    loadFiles();
    file.dispatchEvent(new Event("lines", { bubbles: true }));
  } catch (error) {
    button.textContent = `Try again: ${error.message}`;
    button.disabled = false;
  }
}

// An img element cannot send the token, so the image is fetched first.
async function loadImage(figure) {
  const caption = figure.querySelector("figcaption");
  try {
    const response = await request(figure.dataset.source);
    if (!response.ok) throw new Error((await response.json()).error.message);
    const image = new Image();
    image.alt = `${caption.textContent}: ${figure.closest(".file").dataset.path}`;
    image.src = URL.createObjectURL(await response.blob());
    await image.decode();
    figure.append(image);
    caption.append(` · ${image.naturalWidth} × ${image.naturalHeight}`);
  } catch (error) {
    caption.append(` cannot be shown: ${error.message}`);
  }
}
