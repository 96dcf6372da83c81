// Elements are built from nodes and strings, never from HTML, so that a name can only ever be text.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A screen reader speaks a status again each time it is written.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setTexts(parent, tag, texts) {
  const shown = [...parent.children].map((child) => child.textContent);
  if (shown.join("\n") !== texts.join("\n")) parent.replaceChildren(...texts.map((text) => html(tag, {}, text)));
}

export function setCurrent(element, isCurrent) {
  if (isCurrent) element.setAttribute("aria-current", "true");
  else element.removeAttribute("aria-current");
}

// Gives `parent` one child for each item. A child outlives updates, so it keeps the focus and its loaded images.
export function syncChildren(parent, items, keyOf, create, update) {
  const unused = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, index) => {
    const child = unused.get(keyOf(item)) ?? create(item);
    unused.delete((child.dataset.key = keyOf(item)));
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item);
  });
  unused.forEach((child) => child.remove());
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
