// What the moderator has done so far, and the requests that follow from it.

import { allScores, card, corrector } from "./cards.js";
import { byId, element, titled, toggle } from "./elements.js";
import { thresholdControls } from "./thresholds.js";

const ACTIONS = ["remove", "review", "allow"];
const queue = `queues/${crypto.randomUUID()}`;
const form = byId("reading");
const model = await (await fetch("model")).json();
const { rules } = model;
let file, reading, action, page, corrections = {}, isSaved = true, isLoaded = false, uploads = 0;

async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("No answer came. Check that olid-hf demo is running, or choose the file again.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : "That failed. The terminal may say why.");
}

const send = (path, state) => request(path, { method: "POST", body: JSON.stringify({ rules, ...state }) });

function showError(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
  if (message) byId("error").scrollIntoView({ block: "nearest" });
}
addEventListener("unhandledrejection", (event) => showError(event.reason.message));

// Runs one at a time, and once more at the end if it was called meanwhile.
function latest(task) {
  let isRunning = false, isStale = false;
  return async () => {
    isStale = true;
    if (isRunning) return;
    isRunning = true;
    while (isStale) {
      isStale = false;
      await task().catch((error) => showError(error.message));
    }
    isRunning = false;
  };
}

// A typed post

const judgePost = latest(async () => {
  const text = byId("post").value;
  showError("");
  if (!text.trim()) return byId("answer").replaceChildren();
  const post = await (await send("post", { text }).catch((error) => {
    byId("answer").replaceChildren();
    throw error;
  })).json();
  byId("answer").replaceChildren(card("div", post), post.skipped ? "" : allScores(model, post));
});
byId("post").oninput = judgePost;

// Reading a file

const mayDiscard = () => isSaved || confirm("Your corrections are not downloaded yet. Discard them?");

byId("upload").onchange = ({ target }) => {
  const [chosen] = target.files;
  target.value = ""; // so that the same file can be chosen again
  if (!chosen || !mayDiscard()) return;
  [file, reading, isSaved] = [chosen, null, true];
  form.reset();
  byId("settings").open = false;
  return read();
};
form.onsubmit = (event) => {
  event.preventDefault();
  return read();
};

async function read() {
  const given = [...new FormData(form)].filter(([, value]) => value.trim());
  const settings = String(new URLSearchParams([["name", file.name], ...given]));
  if (settings !== reading) {
    if (!mayDiscard()) return;
    [reading, corrections, isSaved, action, page] = [settings, {}, true, null, 0];
  }
  const upload = ++uploads;
  isLoaded = false;
  showError("");
  showReading({ warnings: [], columns: [] });
  byId("status").textContent = `Reading ${file.name}…`;
  const isCurrent = () => upload === uploads && ticker;
  let ticker = setInterval(async () => {
    const rows = await (await request(`${queue}/progress`)).json();
    if (isCurrent()) byId("status").textContent = `Reading ${file.name}: ${rows.toLocaleString()} rows so far…`;
  }, 500);
  const answer = await sendFile(settings).catch((error) => ({ error: error.message, warnings: [], columns: [] }));
  ticker = clearInterval(ticker);
  if (upload !== uploads) return;

  showReading(answer);
  showError(answer.error);
  isLoaded = !answer.error;
  byId("settings").open ||= !isLoaded || answer.warnings.length > 0;
  byId("status").textContent = isLoaded ? `${file.name}, column “${answer.column}”. ${answer.summary}` : file.name;
  await showQueue();
}

async function sendFile(settings) {
  const { bytes, advice } = model.limits;
  if (file.size > bytes) throw new Error(`The page takes at most ${bytes / 1e6} MB. ${advice}`);
  return (await request(`${queue}?${settings}`, { method: "PUT", body: file })).json();
}

function showReading({ warnings, columns, column }) {
  byId("queue").hidden = true;
  byId("settings").hidden = false;
  byId("warnings").hidden = !warnings.length;
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", {}, warning)));
  byId("column-choices").replaceChildren(...columns.map((name) => toggle(name, name === column, () => {
    form.elements.text_column.value = name;
    return read();
  })));
}

// The queue

const showQueue = latest(async () => {
  if (!isLoaded) return;
  const upload = uploads;
  const answer = await send(`${queue}/posts`, { action, page }).then((x) => x.json(), (error) => {
    if (upload === uploads) throw error;
  });
  if (upload !== uploads) return;
  showCounts(answer.histogram);
  byId("posts").replaceChildren(...answer.posts.map(queued));
  byId("page-number").textContent = answer.posts.length ? `Page ${answer.page + 1} of ${answer.pages}` : "No posts";
  for (const [id, target] of [["previous", answer.page - 1], ["next", answer.page + 1]]) {
    byId(id).disabled = target < 0 || target >= answer.pages;
    byId(id).onclick = () => turnTo(action, target).then(() => byId("filters").scrollIntoView());
  }
  showCorrections();
  byId("queue").hidden = false;
});

function turnTo(...place) {
  [action, page] = place;
  return showQueue();
}

function queued(post) {
  const canCorrect = model.levels.length && post.skipped !== "blank";
  return card("li", post, canCorrect && corrector(model, post, corrections[post.index], (correction) => {
    if (correction) corrections[post.index] = correction;
    else delete corrections[post.index];
    isSaved = !Object.keys(corrections).length;
    showCorrections();
  }));
}

function showCorrections() {
  const count = Object.keys(corrections).length;
  Object.assign(byId("save-corrections"), { textContent: `Download corrections (${count})`, disabled: !count });
}

function showCounts(histogram) {
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const totals = histogram.allow.map((_, step) => sum(ACTIONS.map((name) => histogram[name][step])));
  byId("histogram").replaceChildren(...totals.map((total, step) => {
    const bars = ACTIONS.filter((name) => histogram[name][step]).map((name) => {
      const bar = element("span", { className: name });
      bar.style.height = `${(100 * histogram[name][step]) / Math.max(...totals)}%`;
      return bar;
    });
    return element("div", { title: total.toLocaleString() }, bars);
  }));

  const hadFocus = byId("filters").contains(document.activeElement);
  byId("filters").replaceChildren(...[null, ...ACTIONS].map((name) => {
    const label = `${titled(name ?? "all")} ${sum(name ? histogram[name] : totals).toLocaleString()}`;
    return toggle(label, name === action, () => turnTo(name, 0));
  }));
  if (hadFocus) byId("filters").querySelector("[aria-pressed=true]").focus();
}

// Downloads

async function download(button, path, state) {
  button.disabled = true;
  try {
    const response = await send(path, state);
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } finally {
    button.disabled = false;
  }
}

byId("save-policy").onclick = ({ target }) => download(target, "policy");
for (const kind of ["labelled", "corrections"]) {
  byId(`save-${kind}`).onclick = async ({ target }) => {
    await download(target, `${queue}/${kind}`, { corrections });
    isSaved = true;
  };
}
addEventListener("beforeunload", (event) => isSaved || event.preventDefault());

// The frame

const refresh = () => (byId("post-view").hidden ? showQueue() : judgePost());
const VIEWS = ["file", "post"];
for (const shown of VIEWS) {
  byId(`show-${shown}`).onclick = () => {
    for (const view of VIEWS) {
      byId(`${view}-view`).hidden = view !== shown;
      byId(`show-${view}`).ariaPressed = String(view === shown);
    }
    showError("");
    return refresh();
  };
}
byId("policy").open = matchMedia("(min-width: 50rem)").matches;
byId("rules").replaceChildren(...thresholdControls(model, rules, refresh));
