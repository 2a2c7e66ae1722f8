// What the moderator has done. Each change goes to storage as it is made.

import { model } from "./server.js";
import * as storage from "./storage.js";

// Changed thresholds are stored under the starting ones, so that a new policy starts from its own.
const RULES = ["rules", JSON.stringify([model.categories, model.rules])];
const FIRST_VIEW = { shown: "queue", page: 0, key: null };
const otherTabs = new BroadcastChannel("olid-hf");
// The decisions about the posts of every file, as { key, correction, time } by each post's key.
// A correction that was taken back is null, so that an older file does not bring it back.
const decisions = new Map((await storage.getAll(["correction"])).map((one) => [one.key, one]));

export const work = {
  rules: (await storage.get(RULES)) ?? structuredClone(model.rules),
  // The file's name, bytes, digest and time, the settings to read it with, and its queue on the server.
  file: null,
  // The keys of the file's posts.
  keys: [],
  // The list, the page and the post that the moderator is at.
  view: FIRST_VIEW,
  onRulesElsewhere: () => {},
  onCorrectionsElsewhere: () => {},
};

export function keepRules() {
  otherTabs.postMessage({ setup: model.setup, rules: work.rules });
  return storage.put(RULES, work.rules);
}

export const keptFile = () => storage.get(["file"]);
export const keepFile = () => storage.put(["file"], work.file);

// The bytes are copied, since the file on disk may change or go.
export async function copyOf(chosen) {
  const bytes = await chosen.arrayBuffer();
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  const file = { name: chosen.name, content: new Blob([bytes]), digest: btoa(String.fromCharCode(...digest)) };
  return { ...file, time: chosen.lastModified, settings: (await storage.get(["settings", file.digest])) ?? {} };
}

export const keepSettings = ({ digest, settings }) => storage.put(["settings", digest], settings);

export async function switchToFile(file) {
  work.file = file;
  const kept = await storage.get(["view"]);
  work.view = kept && kept.queue === file.queue ? kept.view : FIRST_VIEW;
}

export function keepView(changes) {
  work.view = { ...work.view, ...changes };
  storage.put(["view"], { queue: work.file.queue, view: work.view });
}

export const correctionOf = (key) => decisions.get(key)?.correction ?? null;
export const corrections = () =>
  Object.fromEntries(work.keys.filter(correctionOf).map((key) => [key, correctionOf(key)]));

// Each decision is a record of its own, so that two tabs cannot overwrite each other's.
function decide(made) {
  for (const one of made) decisions.set(one.key, one);
  otherTabs.postMessage({ made });
  return storage.putAll(made.map((one) => [["correction", one.key], one]));
}

export function correct(key, correction) {
  // A file from another computer may have a time that is ahead of this clock.
  const time = Math.max(Date.now(), decisions.get(key)?.time ?? 0);
  return decide([{ key, correction, time }]);
}

// Takes the corrections that the file holds, unless the moderator decided after it was saved.
// Gives the number of labels that this changes.
export async function takeCorrections(inFile, time = 0) {
  const newer = Object.entries(inFile).filter(([key]) => !(decisions.get(key)?.time >= time));
  const changed = newer.filter(([key, own]) => correctionOf(key) && correctionOf(key).label !== own?.label);
  if (newer.length) await decide(newer.map(([key, correction]) => ({ key, correction, time })));
  return changed.length;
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
  if (data.isForgotten || (data.rules && data.setup !== model.setup)) return location.reload();
  if (data.rules) {
    work.rules = data.rules;
    return work.onRulesElsewhere();
  }
  for (const one of data.made) decisions.set(one.key, one);
  work.onCorrectionsElsewhere();
};
