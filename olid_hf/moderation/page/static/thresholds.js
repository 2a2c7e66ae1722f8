// The sliders, which change `rules` in place.

import { element, tickBox, titled, withItem } from "./elements.js";

const NEVER = 101; // one step past a probability of 1

export function thresholdControls(model, rules, onChange) {
  const hasLevelA = model.levels.some((level) => level.labels.includes("OFF"));
  const controls = model.categories.map((name) => {
    rules.categories[name] ??= { review: null, remove: null };
    return sliders(name, rules.categories[name], onChange);
  });
  if (hasLevelA && model.categories.includes("profanity")) {
    const onTick = (isTicked) => {
      rules.tolerate = withItem(rules.tolerate, "profanity", isTicked);
      onChange();
    };
    const label = "Except for swearing alone";
    controls.unshift(tickBox(label, rules.tolerate.includes("profanity"), onTick));
  }
  return hasLevelA ? [sliders("offensive", rules.offensive, onChange), ...controls] : controls;
}

function sliders(name, thresholds, onChange) {
  const rows = ["review", "remove"].map((action) => {
    const ariaLabel = `${titled(name)}: ${action}`;
    const input = element("input", { type: "range", min: 0, max: NEVER, ariaLabel });
    input.oninput = () => move(action, input.valueAsNumber);
    return { action, input, output: element("output", { ariaHidden: "true" }) };
  });

  function move(action, position) {
    thresholds[action] = position === NEVER ? null : position / 100;
    const { review, remove } = thresholds;
    if (review !== null && remove !== null && review > remove) {
      thresholds.review = thresholds.remove = thresholds[action]; // it pushes the other along
    }
    draw();
    onChange();
  }

  function draw() {
    for (const { action, input, output } of rows) {
      const value = thresholds[action];
      input.value = value === null ? NEVER : value * 100;
      input.ariaValueText = output.value = value === null ? "never" : +value.toFixed(3);
    }
  }

  draw();
  const labels = rows.map(({ action, input, output }) =>
    element("div", { className: `slider ${action}` }, titled(action), input, output));
  return element("fieldset", {}, element("legend", {}, titled(name)), labels);
}
