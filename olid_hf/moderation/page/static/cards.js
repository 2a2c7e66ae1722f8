// One post: its verdict, its marked words, its scores and the moderator's own label.

import { element, tickBox, titled, toggle, withItem } from "./elements.js";

const LEAST_SHOWN = 0.25;
const HOLDS = 0.5;

const meaning = (model, label) => titled(model.meanings[label] ?? label);
const rounded = (score) => score.toFixed(2);

export function card(tag, post, ...more) {
  const categories = Object.entries(post.categories)
    .filter(([name, score]) => score >= LEAST_SHOWN || name === post.rule)
    .sort((one, other) => other[1] - one[1]);
  const scores = [...("OFF" in post.scores ? [["offensive", post.scores.OFF]] : []), ...categories];
  const notes = scores.map(([name, score]) => `${titled(name)} ${rounded(score)}`);
  if (post.english === false) notes.push("Not English");
  if (post.skipped) notes.push(titled(post.skipped));
  const head = element("div", { className: "buttons" },
    element("span", { className: "action" }, titled(post.action)),
    post.rule && element("span", { className: "hint rule" }, `Rule: ${post.rule}`),
    notes.map((note) => element("span", { className: "score" }, note)),
    post.place && element("span", { className: "hint place" }, titled(post.place)));
  return element(tag, { className: `card ${post.action}` }, head, markedText(post.parts), more);
}

function markedText(parts) {
  const pieces = parts.flatMap(([text, isMarked, isInExcerpt], index) => [
    !isInExcerpt && (index === 0 || parts[index - 1][2]) && element("span", { className: "gap" }, " … "),
    element(isMarked ? "mark" : "span", { className: isInExcerpt ? "" : "beyond" }, text),
  ]);
  const text = element("p", { className: "text", dir: "auto" }, pieces);
  if (parts.every(([, , isInExcerpt]) => isInExcerpt)) return [text];
  const opener = toggle("Show the whole post", false, () => {
    opener.ariaPressed = String(text.classList.toggle("whole"));
  });
  return [text, opener];
}

// `onCorrect` gets the label and the categories, or null when the label is taken back.
export function corrector(model, post, correction, onCorrect) {
  const row = element("div", { className: "buttons", role: "group", ariaLabel: "Your label" });
  const labels = model.levels[0].labels;
  // A post that is not offensive has none of the five offences, but it may still be spam.
  const possible = (label) =>
    model.categories.filter((name) => label !== "NOT" || !model.offences.includes(name));

  function choose(label) {
    const categories = possible(label).filter((name) => post.categories[name] >= HOLDS);
    correction = correction?.label === label ? null : { label, categories };
    onCorrect(correction);
    draw();
    row.querySelectorAll("button")[labels.indexOf(label)].focus();
  }

  const category = (name) => tickBox(titled(name), correction.categories.includes(name), (isTicked) => {
    correction.categories = withItem(correction.categories, name, isTicked);
    onCorrect(correction);
  });

  function draw() {
    row.replaceChildren(
      element("span", { className: "hint wide" }, "Your label"),
      ...labels.map((x) => toggle(meaning(model, x), correction?.label === x, () => choose(x))),
      element("div", { className: "buttons ticks" }, correction && possible(correction.label).map(category)));
  }

  draw();
  return row;
}

export function allScores(model, post) {
  const bar = (title, score, isChosen) =>
    element("div", { className: isChosen ? "bar chosen" : "bar" },
      element("span", {}, title), rounded(score), element("progress", { value: score, ariaLabel: title }));
  const panel = (id, title, content) =>
    element("div", { id, className: "panel" }, element("h2", {}, title), content);

  const panels = model.levels.map(({ name, question, labels }) => {
    const own = (x) => bar(`${meaning(model, x)} (${x})`, post.scores[x], x === post.labels[name]);
    const content = post.labels[name] ? labels.map(own) : element("p", { className: "hint" }, "Does not apply");
    return panel(`level-${name}`, question, content);
  });
  const categories = Object.entries(post.categories).map(([x, score]) => bar(titled(x), score, score >= HOLDS));
  if (categories.length) panels.push(panel("categories", "Categories", categories));
  return element("div", { className: "levels" }, panels);
}
