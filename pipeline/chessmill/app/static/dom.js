// Helpers that build DOM elements. Strings are always added as text nodes, so user input never becomes markup.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Set a select's options from [value, label] pairs, and select `chosen` if it is among them. */
export function offer(select, options, chosen = select.value) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value, false, `${value}` === `${chosen}`)));
}

/** Replace an element's children. If one had the focus, the new child with the same `data-key` gets it. */
export function refill(parent, children) {
  const key = parent.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  parent.replaceChildren(...children);
  if (key !== undefined) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const whole = (count) => count.toLocaleString("en");
