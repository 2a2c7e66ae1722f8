// Every element is built here, from text and never from HTML, so a post cannot become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const toggle = (label, isPressed, onclick) =>
  element("button", { type: "button", ariaPressed: String(isPressed), onclick }, label);

// The key presses this control while its post is the current one.
export const withKey = (key, control) => Object.assign(control, { ariaKeyShortcuts: key });

export function tickBox(name, label, checked, onTick) {
  const onchange = (event) => onTick(event.target.checked);
  const box = element("input", { type: "checkbox", name, checked, onchange });
  return element("label", { className: "tick" }, box, label);
}

export const titled = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const categoryName = (name) => (name === "self_harm" ? "Self-harm" : titled(name));

export const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const withItem = (list, item, isIn) =>
  [...list.filter((other) => other !== item), ...(isIn ? [item] : [])];
