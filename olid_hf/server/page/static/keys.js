// The keys that move through the queue, judge its current post and undo.

import { digitOf, LABELS, meaning } from "./cards.js";
import { byId, element } from "./elements.js";
import { currentCard, isInSight, moveTo, settled, turnPage, undo } from "./queue.js";
import { model, showError } from "./server.js";

const STEPS = { j: 1, k: -1 };
const TAKES_TEXT = "textarea, select, input:not([type=checkbox], [type=range], [type=file])";

function press(key) {
  if (key === "u") return undo();
  const current = currentCard();
  if (!current) return;
  // A key never judges a post that the moderator has scrolled away from. It picks one in sight.
  if (!isInSight(current)) return moveTo([...byId("posts").children].find(isInSight) ?? current);
  if (!STEPS[key]) return current.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
  const neighbour = STEPS[key] > 0 ? current.nextSibling : current.previousSibling;
  return neighbour ? moveTo(neighbour) : turnPage(STEPS[key]);
}

export function setUpKeys() {
  const digits = LABELS.length ? model.categories.map(digitOf).filter(Boolean) : [];
  const legend = [
    ["j", "Next"], ["k", "Previous"],
    ...LABELS.filter(digitOf).map((label) => [digitOf(label), meaning(label)]),
    ...(digits.length ? [[[...new Set([digits[0], digits.at(-1)])].join("–"), "Categories"]] : []),
    ["r", "Remove"], ["o", "Open"], ["u", "Undo"],
  ];
  byId("keys").replaceChildren(...legend.map(([key, title]) =>
    element("span", {}, element("kbd", {}, key), ` ${title}`)));

  // A key waits for the one before it, which may have to fetch the post that it leads to.
  let pressed = Promise.resolve();
  addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (!/^[jkrou1-9]$/.test(key) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches(TAKES_TEXT) || !byId("queue").offsetParent) return;
    event.preventDefault();
    // A key that is held down moves, but judges only one post.
    if (event.repeat && !STEPS[key]) return;
    pressed = pressed.then(settled).then(() => press(key)).catch((error) => showError(error.message));
  });
}
