// What the moderator has done. Each change goes to storage as it is made.

import { model } from "./server.js";
import * as storage from "./storage.js";

// Under the policy that they were moved from, so that starting with another policy obeys it.
const RULES = ["rules", JSON.stringify([model.categories, model.rules])];
const otherTabs = new BroadcastChannel("olid-hf");

export const work = {
  rules: (await storage.get(RULES)) ?? structuredClone(model.rules),
  // Its name, bytes and digest, the settings that it is read with, and its queue on the server.
  file: null,
  // By the post's key. A label that was taken back is null, since the file itself may have it.
  corrections: {},
  view: { shown: "queue", page: 0 },
  onChangeElsewhere: () => {},
};

export const keepRules = () => storage.put(RULES, work.rules);
export const keptFile = () => storage.get(["file"]);
export const keepFile = () => storage.put(["file"], work.file);

// The bytes are copied, since the file on disk may change or go.
export async function copyOf(chosen) {
  const bytes = await chosen.arrayBuffer();
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  const file = { name: chosen.name, content: new Blob([bytes]), digest: btoa(String.fromCharCode(...digest)) };
  return { ...file, settings: (await storage.get(["settings", file.digest])) ?? {} };
}

export const keepSettings = ({ digest, settings }) => storage.put(["settings", digest], settings);

export async function turnToFile(file) {
  if (file.digest !== work.file?.digest) {
    work.corrections = Object.fromEntries(await storage.getAll(["label", file.digest]));
  }
  work.file = file;
  work.view = (await storage.get(["view", file.queue])) ?? { shown: "queue", page: 0 };
}

export function keepView(view) {
  work.view = view;
  storage.remove(["view"]);
  storage.put(["view", work.file.queue], view);
}

// Each label is a record of its own, so that two tabs cannot overwrite each other's.
export function correct(key, correction) {
  const { digest } = work.file;
  work.corrections[key] = correction;
  otherTabs.postMessage({ digest, key, correction });
  return storage.put(["label", digest, key], [key, correction]);
}

// Scores come in batches, by a digest of each post's text, so they serve any file that has it.
export const keepScores = (scores) =>
  storage.put(["scores", crypto.randomUUID()], { scorer: model.scorer, scores });

export async function keptScores() {
  const batches = await storage.getAll(["scores"]);
  const scores = batches.flatMap((batch) => Object.entries(batch.scores));
  const areUsable = batches.every((batch) => batch.scorer === model.scorer);
  if (areUsable && scores.length <= 2 * model.limits.rows) return scores;
  await storage.remove(["scores"]);
  return [];
}

export async function forget() {
  await storage.clear();
  otherTabs.postMessage({ isForgotten: true });
}

otherTabs.onmessage = ({ data }) => {
  if (data.isForgotten) return location.reload();
  if (data.digest !== work.file?.digest) return;
  work.corrections[data.key] = data.correction;
  work.onChangeElsewhere();
};
