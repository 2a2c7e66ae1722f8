// Labels posts with the default model, from its model.onnx and tokenizer.json:
//   node predict.mjs MODEL_FOLDER "some post" "another post"
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InferenceSession, Tensor } from "onnxruntime-node";
import { Tokenizer } from "tokenizers";

const [folder, ...posts] = process.argv.slice(2);
const levels = JSON.parse(readFileSync(join(folder, "config.json"), "utf8")).level_labels;
const tokenizer = Tokenizer.fromFile(join(folder, "tokenizer.json"));
const session = await InferenceSession.create(join(folder, "model.onnx"));

const row = (ids) => new Tensor("int64", BigInt64Array.from(ids, BigInt), [1, ids.length]);

for (const text of posts) {
  const tokens = await tokenizer.encode(text);
  const { level_logits } = await session.run({
    input_ids: row(tokens.getIds()),
    attention_mask: row(tokens.getAttentionMask()),
  });

  // The levels' logits stand side by side; a softmax within each gives its probabilities.
  const logits = [...level_logits.data];
  const scores = {};
  for (const labels of Object.values(levels)) {
    const level = logits.splice(0, labels.length);
    const weights = level.map((logit) => Math.exp(logit - Math.max(...level)));
    const total = weights.reduce((sum, weight) => sum + weight);
    labels.forEach((label, index) => (scores[label] = weights[index] / total));
  }
  console.log(JSON.stringify({ text, scores }));
}
