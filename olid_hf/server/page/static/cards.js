// One post: its verdict, its marked words, its scores and the moderator's own label.

import { categoryName, element, tickBox, titled, toggle, withItem } from "./elements.js";
import { model } from "./server.js";

const LEAST_SHOWN = 0.25;
const HOLDS = 0.5;

export const meaning = (label) => titled(model.meanings[label] ?? label);
export const badge = (action) => element("span", { className: `action ${action}` }, titled(action));
// Thresholds for removal can lie between 0.99 and 1.
const rounded = (score) => score.toFixed(score >= 0.99 ? 3 : 2);

export function card(tag, post, ...more) {
  const categories = Object.entries(post.categories)
    .filter(([name, score]) => score >= LEAST_SHOWN || name === post.rule)
    .sort((one, other) => other[1] - one[1]);
  const scores = [...("OFF" in post.scores ? [["offensive", post.scores.OFF]] : []), ...categories];
  const head = element("div", { className: "buttons" },
    badge(post.action),
    post.rule_name && element("span", { className: "hint rule" }, `Rule: ${post.rule_name}`),
    scores.map(([name, score]) => element("span", { className: "score" }, `${categoryName(name)} ${rounded(score)}`)),
    post.place && element("span", { className: "hint place" }, titled(post.place)));
  const notes = post.notes.map((note) => element("p", { className: "note" }, note));
  return element(tag, { className: `card ${post.action}` }, head, notes, markedText(post.parts), more);
}

function markedText(parts) {
  const pieces = parts.flatMap(([text, isMarked, isInExcerpt], index) => [
    !isInExcerpt && (index === 0 || parts[index - 1][2]) && element("span", { className: "gap" }, " … "),
    element(isMarked ? "mark" : "span", { className: isInExcerpt ? "" : "beyond" }, text),
  ]);
  const text = element("p", { className: "text" }, pieces);
  if (parts.every(([, , isInExcerpt]) => isInExcerpt)) return [text];
  const opener = toggle("Show the whole post", false, () => {
    opener.ariaPressed = String(text.classList.toggle("whole"));
  });
  return [text, opener];
}

// The categories come first, since a label takes the post out of the queue.
// `onCorrect` gets the label and the categories, or null when the label is taken back.
export function corrector(post, onCorrect) {
  const given = post.correction?.label;
  let ticked = post.correction?.categories ?? model.categories.filter((name) => post.categories[name] >= HOLDS);
  // A post that is not offensive has none of the offences, but it may still be spam or self-harm.
  const fits = (label) => (name) => label !== "NOT" || !model.offences.includes(name);
  const correction = (label) => ({ label, categories: ticked.filter(fits(label)) });

  const ticks = model.categories.filter(fits(given)).map((name) =>
    tickBox(name, categoryName(name), ticked.includes(name), (isTicked) => {
      ticked = withItem(ticked, name, isTicked);
      if (given) onCorrect(correction(given));
    }));
  const labels = model.levels[0].labels.map((label) => {
    const button = toggle(meaning(label), label === given, (event) => {
      // The second half of a double click would land on the next post.
      if (event.detail < 2) onCorrect(label === given ? null : correction(label));
    });
    return Object.assign(button, { name: label });
  });
  return element("div", { className: "buttons", role: "group", ariaLabel: "Your label" },
    element("div", { className: "buttons ticks" }, ticks),
    element("span", { className: "hint wide" }, "Your label"), labels);
}

export function allScores(post) {
  const bar = (title, score, isChosen) =>
    element("div", { className: isChosen ? "bar chosen" : "bar" },
      element("span", {}, title), rounded(score), element("progress", { value: score, ariaLabel: title }));
  const panel = (id, title, content) =>
    element("div", { id, className: "panel" }, element("h2", {}, title), content);

  const panels = model.levels.map(({ name, question, labels }) => {
    const own = (x) => bar(`${meaning(x)} (${x})`, post.scores[x], x === post.labels[name]);
    const content = post.labels[name] ? labels.map(own) : element("p", { className: "hint" }, "Does not apply");
    return panel(`level-${name}`, question, content);
  });
  const categories = Object.entries(post.categories).map(([x, score]) => bar(categoryName(x), score, score >= HOLDS));
  if (categories.length) panels.push(panel("categories", "Categories", categories));
  return element("div", { className: "levels" }, panels);
}
