// The page's frame: its two views, the thresholds, the downloads, and picking up kept work.

import { allScores, card } from "./cards.js";
import { byId, element } from "./elements.js";
import { setUpKeys } from "./keys.js";
import { requestQueue, showQueue } from "./queue.js";
import { open, setUpReading, unload } from "./reading.js";
import { model, oneAtATime, request, requestJson, showError, withJson } from "./server.js";
import { hasFailed, otherPortsWithWork } from "./storage.js";
import { differences, thresholdControls } from "./thresholds.js";
import { corrections, forget, keepRules, keptFile, work } from "./work.js";

// A browser has separate storage for localhost and 127.0.0.1, so the page always uses the second.
if (location.hostname === "localhost") location.hostname = "127.0.0.1";

// A typed post

const judgePost = oneAtATime(async () => {
  const text = byId("post").value;
  showError("");
  if (!text.trim()) return byId("answer").replaceChildren();
  const post = await requestJson("post", withJson({ rules: work.rules, text })).catch((error) => {
    byId("answer").replaceChildren();
    throw error;
  });
  byId("answer").replaceChildren(card("div", post), post.skipped ? "" : allScores(post));
});
byId("post").oninput = judgePost;

// The two views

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

// Thresholds

function showDifferences() {
  const found = differences(work.rules);
  byId("moved").hidden = !found.length;
  byId("differences").textContent = found.join(" ");
}

function showRules() {
  byId("rules").replaceChildren(...thresholdControls(work.rules, onRulesChange));
  showDifferences();
}

function onRulesChange() {
  showDifferences();
  return keepRules().then(refresh);
}

byId("reset-policy").onclick = () => {
  work.rules = structuredClone(model.rules);
  showRules();
  return onRulesChange();
};
work.onRulesElsewhere = () => {
  showRules();
  return refresh();
};
byId("policy").open = matchMedia("(min-width: 50rem)").matches;

// Downloads

function offer(id, fetchFile) {
  byId(id).onclick = async () => {
    byId(id).disabled = true;
    try {
      const response = await fetchFile();
      if (!response) return;
      const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
      const href = URL.createObjectURL(await response.blob());
      element("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } finally {
      byId(id).disabled = false;
    }
  };
}
offer("save-policy", () => request("policy", withJson({ rules: work.rules })));
offer("save-labelled", () => requestQueue("labelled"));
offer("save-corrections", () => requestQueue("corrections"));

// Kept work

byId("forget").onclick = async () => {
  if (!confirm("Forget the file, the thresholds and your labels for every file? Downloads are not touched.")) return;
  await unload("queues");
  await forget();
  location.reload();
};
addEventListener("beforeunload", (event) => {
  if (hasFailed() && Object.keys(corrections()).length) event.preventDefault();
});
work.onCorrectionsElsewhere = showQueue;

const ports = otherPortsWithWork().map((port) => `--port ${port}`);
byId("elsewhere").hidden = !ports.length;
byId("other-ports").textContent = ports.join(" or ");

const file = await keptFile();
setUpReading(showQueue);
setUpKeys();
showRules();
if (file) await open(file);
