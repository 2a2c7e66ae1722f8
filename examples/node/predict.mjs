// Scores posts with the default model, or any checkpoint that has model.onnx and tokenizer.json:
//   node predict.mjs MODEL_FOLDER "some post" "another post"
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InferenceSession, Tensor } from "onnxruntime-node";
import { Tokenizer } from "tokenizers";

const [folder, ...posts] = process.argv.slice(2);
const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
// A checkpoint of format 1 has only `level_labels`, and each of its heads picks one label.
const heads = config.heads ?? Object.values(config.level_labels).map((labels) => ({ labels }));
const tokenizer = Tokenizer.fromFile(join(folder, "tokenizer.json"));
if (config.any_length) tokenizer.disableTruncation();
const session = await InferenceSession.create(join(folder, "model.onnx"));

const row = (ids) => new Tensor("int64", BigInt64Array.from(ids, BigInt), [1, ids.length]);
const sigmoid = (logit) => 1 / (1 + Math.exp(-logit));

function softmax(logits) {
  const weights = logits.map((logit) => Math.exp(logit - Math.max(...logits)));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

for (const text of posts) {
  const tokens = await tokenizer.encode(text);
  const inputs = { input_ids: tokens.getIds(), attention_mask: tokens.getAttentionMask() };
  const { level_logits } = await session.run(
    Object.fromEntries(session.inputNames.map((name) => [name, row(inputs[name])])),
  );

  // The heads' logits stand side by side.
  const logits = [...level_logits.data];
  const answer = { text, scores: {}, categories: {}, english: null };
  for (const { labels, exclusive = true } of heads) {
    const own = logits.splice(0, labels.length);
    const probabilities = exclusive ? softmax(own) : own.map(sigmoid);
    labels.forEach((label, index) => {
      if (exclusive) answer.scores[label] = probabilities[index];
      else if (label === "english") answer.english = probabilities[index] >= 0.5;
      else answer.categories[label] = probabilities[index];
    });
  }
  console.log(JSON.stringify(answer));
}
