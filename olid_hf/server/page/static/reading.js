// Choosing a file, and getting the server to read and score it.

import { byId, counted, element, toggle } from "./elements.js";
import { model, request, requestJson, showError, withJson } from "./server.js";
import {
  copyOf, correctionOf, corrections, keepFile, keepScores, keepSettings, keptScores, takeCorrections, switchToFile, work,
} from "./work.js";

const SCORES_PER_REQUEST = 5000;
const form = byId("reading");
let loading, onLoaded;

export const isLoaded = () => Boolean(loading?.isDone);

export function setUpReading(showQueue) {
  onLoaded = showQueue;
  byId("upload").onchange = async ({ target }) => {
    const [chosen] = target.files;
    target.value = ""; // so that the same file can be chosen again
    if (!chosen) return;
    const { bytes, advice } = model.limits;
    if (chosen.size > bytes) return showError(`The page takes at most ${bytes / 1e6} MB. ${advice}`);
    byId("settings").open = false;
    await readAnew(await copyOf(chosen));
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const settings = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
    return readAnew({ ...work.file, settings });
  };
}

// Stops any scoring, and has the server let go of one queue or of all.
export async function unload(path) {
  loading?.abort();
  loading = null;
  if (path) await fetch(path, { method: "DELETE" }).catch(() => {});
}

async function readAnew(file) {
  byId("elsewhere").hidden = true;
  await unload(work.file?.queue);
  await open({ ...file, queue: `queues/${crypto.randomUUID()}` });
}

export async function open(file) {
  await switchToFile(file);
  form.reset();
  for (const [name, value] of Object.entries(file.settings)) {
    const control = form.elements[name];
    control[control.type === "checkbox" ? "checked" : "value"] = value;
  }
  if (await load()) await onLoaded();
}

// Sends the file if the server lacks it, scores any unscored posts, and resolves to whether it is ready.
export async function load() {
  loading?.abort();
  const attempt = (loading = new AbortController());
  const { signal } = attempt, { file } = work;
  showError("");
  showReading({});
  showProgress(`Reading ${file.name}…`);
  try {
    const reading = await requestJson(file.queue, { signal }).catch((error) => {
      if (!error.isGone) throw error;
      const settings = new URLSearchParams({ name: file.name, ...file.settings });
      return requestJson(`${file.queue}?${settings}`, { method: "PUT", body: file.content, signal });
    });
    showReading(reading);
    if (reading.error) throw new Error(reading.error);
    await Promise.all([keepFile(), keepSettings(file), followPosts(file, reading)]);
    if (reading.scored < reading.keys.length) await score(file, reading, signal);
    signal.throwIfAborted();
    attempt.isDone = true;
  } catch (error) {
    if (signal.aborted) return false;
    showError(error.message);
    byId("status").textContent = file.name;
    byId("settings").open = true;
  }
  byId("progress").hidden = true;
  return attempt.isDone;
}

// Labels belong to posts and not to files. This tells the moderator which labels apply to the file just read.
async function followPosts(file, { keys, corrections: inFile }) {
  const here = new Set(keys);
  const earlier = Object.keys(corrections());
  const absent = earlier.filter((key) => !here.has(key)).length;
  const followed = keys.filter(correctionOf).length;
  work.keys = keys;
  const changed = await takeCorrections(inFile, file.time);
  const sentences = [
    followed && `You had already judged ${counted(followed, "post")} of this file.`,
    changed && `The file is newer, and changes ${counted(changed, "label")}.`,
    absent && `This file lacks ${counted(absent, "post")} that you judged, or has other text there. Those labels are kept.`,
  ].filter(Boolean);
  Object.assign(byId("followed"), { textContent: sentences.join(" "), hidden: !sentences.length });
}

async function score({ name, queue }, { scored, keys: { length: total } }, signal) {
  const say = (more = "") =>
    showProgress(`Scoring ${name}: ${scored.toLocaleString()} of ${counted(total, "post")}.${more}`, scored / total);
  say();
  const kept = await keptScores();
  for (let start = 0; start < kept.length; start += SCORES_PER_REQUEST) {
    const scores = Object.fromEntries(kept.slice(start, start + SCORES_PER_REQUEST));
    await request(`${queue}/scores`, { ...withJson({ scores }, "PUT"), signal });
  }
  let first;
  while (scored < total) {
    const step = await requestJson(`${queue}/scores`, { method: "POST", signal });
    if (Object.keys(step.scores).length) await keepScores(step.scores);
    signal.throwIfAborted();
    ({ scored } = step);
    // The speed is measured after the first step, since that step counts all stored scores at once.
    first ??= { scored, time: performance.now() };
    const minutes = ((total - scored) * (performance.now() - first.time)) / (scored - first.scored) / 60_000;
    say(minutes >= 1 && isFinite(minutes) ? ` About ${counted(Math.round(minutes), "minute")} left.` : "");
  }
}

function showProgress(text, share) {
  byId("status").textContent = text;
  byId("progress").hidden = false;
  if (share === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = share;
}

function showReading({ warnings = [], columns = [], column }) {
  byId("queue").hidden = byId("followed").hidden = true;
  byId("settings").hidden = false;
  byId("settings").open ||= warnings.length > 0;
  byId("warnings").hidden = !warnings.length;
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", {}, warning)));
  byId("column-choices").replaceChildren(...columns.map((name) => toggle(name, name === column, () => {
    form.elements.text_column.value = name;
    form.requestSubmit();
  })));
}
