// morph makes the children of old like those of fresh, and touches only what differs. It leaves alone what is
// the person's: typed text, the focus, open folds, scroll positions, a form that is being sent, and a
// [data-keep] element, which keeps itself up to date or never changes under one id. Inside that, a [data-live] element is updated again.
export function morph(old, fresh) {
  const [known, wanted] = [byKey(old), byKey(fresh)];
  for (const [key, node] of known) {
    if (!wanted.has(key)) drop(node);
  }
  let focused = [...wanted.keys()].map((key) => known.get(key)).find((node) => node?.contains(document.activeElement));
  let last = null;
  for (const [key, next] of wanted) {
    const node = known.get(key) ?? next;
    const place = last ? last.nextSibling : old.firstChild;
    // An element that moves loses its focus and its scroll position. So one that is further on stays,
    // and those before it move when their turn comes, unless that would move the focused one.
    const stays = node === place || (node !== next && node.tagName && before(last, node) && !(focused && before(focused, node)));
    if (!stays) old.insertBefore(node, place);
    if (node === focused) focused = null;
    if (node !== next) update(node, next);
    last = node;
  }
}

const before = (a, b) => !a || a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING;

// byKey knows a child by its id, a form by its address, and any other by its place among those of its kind.
function byKey(parent) {
  const children = new Map();
  const counts = new Map();
  for (const child of parent.childNodes) {
    const kind = child.id || child.getAttribute?.("action") || child.nodeName;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    children.set(`${counts.get(kind)} ${kind}`, child);
  }
  return children;
}

function update(old, fresh) {
  if (!old.tagName) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches("[data-keep]")) {
    for (const live of fresh.querySelectorAll("[data-live]")) update(document.getElementById(live.id) ?? live, live);
  }
  if (old.matches("[data-keep], form[aria-busy]") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morph(old, fresh);
}

// drop removes a node, unless it holds words that have not been sent.
function drop(node) {
  const unsent = [...(node.querySelectorAll?.("textarea") ?? [])].find((field) => field.value.trim());
  if (!unsent) node.remove();
  else if (!unsent.form.hasAttribute("aria-busy")) node.classList.add("outdated");
}
