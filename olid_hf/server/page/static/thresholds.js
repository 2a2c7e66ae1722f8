// The sliders, which change `rules` in place.

import { categoryName, element, tickBox, titled, withItem } from "./elements.js";
import { model } from "./server.js";

const NEVER = 101; // one step past a probability of 1
const TOLERANCE = "Except for swearing alone";
const worded = (threshold) => (threshold == null ? "never" : +threshold.toFixed(3));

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
    controls.unshift(tickBox("tolerate", TOLERANCE, rules.tolerate.includes("profanity"), onTick));
  }
  return hasLevelA ? [sliders("offensive", rules.offensive, onChange), ...controls] : controls;
}

// Each way in which `rules` differ from the policy that the command was started with, in words.
export function differences(rules) {
  const pairs = [
    ["offensive", rules.offensive, model.rules.offensive],
    ...model.categories.map((name) => [name, rules.categories[name], model.rules.categories[name]]),
  ];
  const moved = pairs.flatMap(([name, own, first]) => ["review", "remove"]
    .filter((action) => (own?.[action] ?? null) !== (first?.[action] ?? null))
    .map((action) => `${categoryName(name)}: ${action} is ${worded(own?.[action])}, not ${worded(first?.[action])}.`));
  const [isTolerated, wasTolerated] = [rules, model.rules].map(({ tolerate }) => tolerate.includes("profanity"));
  return isTolerated === wasTolerated ? moved : [...moved, `“${TOLERANCE}” is ${isTolerated ? "on" : "off"}.`];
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
      input.ariaValueText = output.value = worded(value);
    }
    idle.hidden = !((thresholds.review ?? 0) > (thresholds.remove ?? 1));
  }

  draw();
  const labels = rows.map(({ action, input, output }) =>
    element("div", { className: `slider ${action}` }, titled(action), input, output));
  return element("fieldset", {}, element("legend", {}, categoryName(name)), labels, idle);
}
