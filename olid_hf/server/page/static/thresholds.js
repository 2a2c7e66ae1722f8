// The sliders, which change `rules` in place.

import { categoryName, element, tickBox, titled, withItem } from "./elements.js";
import { model } from "./server.js";

const NEVER = 101; // one step past a probability of 1

export function thresholdControls(rules, onChange) {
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
    controls.unshift(tickBox("tolerate", label, rules.tolerate.includes("profanity"), onTick));
  }
  return hasLevelA ? [sliders("offensive", rules.offensive, onChange), ...controls] : controls;
}

function sliders(name, thresholds, onChange) {
  // Someone who may harm themselves needs a person, so removal is offered only if the policy has it.
  const offersRemoval = name !== "self_harm" || model.rules.categories[name]?.remove != null;
  const rows = ["review", ...(offersRemoval ? ["remove"] : [])].map((action) => {
    const ariaLabel = `${categoryName(name)}: ${action}`;
    const input = element("input", { type: "range", min: 0, max: NEVER, ariaLabel });
    input.oninput = () => {
      thresholds[action] = input.valueAsNumber === NEVER ? null : input.valueAsNumber / 100;
      draw();
      onChange();
    };
    return { action, input, output: element("output", { ariaHidden: "true" }) };
  });
  const idle = element("p", { className: "hint" }, "Review is above Remove, so it takes no posts.");

  function draw() {
    for (const { action, input, output } of rows) {
      const value = thresholds[action];
      input.value = value === null ? NEVER : value * 100;
      input.ariaValueText = output.value = value === null ? "never" : +value.toFixed(3);
    }
    idle.hidden = !((thresholds.review ?? 0) > (thresholds.remove ?? 1));
  }

  draw();
  const labels = rows.map(({ action, input, output }) =>
    element("div", { className: `slider ${action}` }, titled(action), input, output));
  return element("fieldset", {}, element("legend", {}, categoryName(name)), labels, idle);
}
