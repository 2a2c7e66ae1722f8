// One post: its verdict, its marked words, its scores and the moderator's own label.

import { categoryName, element, tickBox, titled, toggle, withItem, withKey } from "./elements.js";
import { model } from "./server.js";

const MIN_SCORE_SHOWN = 0.25;
const HOLDS = 0.5;
const MAX_LINES = 8;
const graphemes = new Intl.Segmenter();
// The categories last ticked on each post, by its key. They survive a redrawn card or a changed label.
const lastTicked = new Map();

export const LABELS = model.levels[0]?.labels ?? [];
// The digit keys are shortcuts for the labels, and then for the categories.
export const digitOf = (name) => "123456789"[[...LABELS, ...model.categories].indexOf(name)] ?? null;

export const meaning = (label) => titled(model.meanings[label] ?? label);
export const badge = (action) => element("span", { className: `action ${action}` }, titled(action));
// Thresholds for removal can lie between 0.99 and 1.
const rounded = (score) => score.toFixed(score >= 0.99 ? 3 : 2);

export function card(tag, post, ...more) {
  const categories = Object.entries(post.categories)
    .filter(([name, score]) => score >= MIN_SCORE_SHOWN || name === post.rule)
    .sort((one, other) => other[1] - one[1]);
  const scores = [...("OFF" in post.scores ? [["offensive", post.scores.OFF]] : []), ...categories];
  const head = element("div", { className: "buttons" },
    badge(post.action),
    post.rule_name && element("span", { className: "hint rule" }, `Rule: ${post.rule_name}`),
    scores.map(([name, score]) => element("span", { className: "score" }, `${categoryName(name)} ${rounded(score)}`)),
    post.place && element("span", { className: "hint place" },
      [post.id && `ID ${post.id}`, titled(post.place)].filter(Boolean).join(" · ")));
  const notes = post.notes.map((note) => element("p", { className: "note" }, note));
  return element(tag, { className: `card ${post.action}` }, head, notes, markedText(post.parts), more);
}

// Moves each cut that falls inside a character, as between an emoji and its skin tone, out of the mark.
function alignedToGraphemes(parts) {
  const whole = parts.map(([text]) => text).join("");
  const characters = graphemes.segment(whole);
  let cut = 0, start = 0;
  return parts.map(([text, isMarked, ...kind]) => {
    cut += text.length;
    const { index, segment } = characters.containing(cut) ?? { index: cut };
    const end = Math.max(start, isMarked && index < cut ? index + segment.length : index);
    return [whole.slice(start, (start = end)), isMarked, ...kind];
  }).filter(([text]) => text);
}

// A long post is folded: it shows only its excerpts, with spaces for line breaks.
function markedText(given) {
  const parts = alignedToGraphemes(given);
  const pieces = parts.flatMap(([text, isMarked, isInPassage, isInExcerpt], index) => [
    !isInExcerpt && (index === 0 || parts[index - 1][3]) && element("span", { className: "gap" }, " … "),
    element(isMarked ? "mark" : "span", { className: isInPassage ? "passage" : isInExcerpt ? "" : "beyond" }, text),
  ]);
  const text = element("p", { className: "text" }, pieces);
  if (!text.querySelector(".beyond") && text.textContent.split("\n").length <= MAX_LINES) return [text];
  text.classList.add("folded");
  const opener = toggle("Show the whole post", false, () => {
    opener.ariaPressed = String(!text.classList.toggle("folded"));
  });
  return [text, withKey("o", opener)];
}

// The categories come first, since a label takes the post out of the queue.
// `onCorrect` gets the new correction, or null when the moderator takes theirs back.
export function decisionControls(post, onCorrect) {
  const { label: given = null, is_removed: isRemoved = false } = post.correction ?? {};
  const canLabel = LABELS.length > 0 && post.skipped !== "blank";
  let ticked = post.correction?.categories ?? lastTicked.get(post.key)
    ?? model.categories.filter((name) => post.categories[name] >= HOLDS);
  const correct = (label, is_removed) =>
    onCorrect(label || is_removed ? { label, categories: ticked, is_removed } : null);
  const button = (name, key, title, isPressed, onPress) => {
    // The second half of a double click would land on the next post.
    const made = toggle(title, isPressed, (event) => event.detail < 2 && onPress());
    return withKey(key, Object.assign(made, { name }));
  };

  const ticks = model.categories.map((name) => {
    const tick = tickBox(name, categoryName(name), ticked.includes(name), (isTicked) => {
      lastTicked.set(post.key, (ticked = withItem(ticked, name, isTicked)));
      if (given) correct(given, isRemoved);
    });
    // A post that is not offensive has none of the offences, but it may still be spam or self-harm.
    withKey(digitOf(name), tick.control).disabled = given === "NOT" && model.offences.includes(name);
    return tick;
  });
  const labels = LABELS.map((label) =>
    button(label, digitOf(label), meaning(label), label === given, () => correct(label === given ? null : label, isRemoved)));
  return element("div", { className: "buttons", role: "group", ariaLabel: "Your decision" },
    canLabel && [element("div", { className: "buttons ticks" }, ticks), ...labels],
    button("remove", "r", "Just remove", isRemoved, () => correct(given, !isRemoved)));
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
