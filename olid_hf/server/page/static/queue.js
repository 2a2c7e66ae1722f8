// The queue: its counts, one page of its posts, and the moderator's labels.

import { badge, card, corrector, meaning } from "./cards.js";
import { byId, element, titled, toggle } from "./elements.js";
import { isLoaded, load } from "./reading.js";
import { carrying, latest, model, request, showError } from "./server.js";
import { correct, keepView, work } from "./work.js";

const ACTIONS = ["remove", "review", "allow"];
const LISTS = ["queue", ...ACTIONS, "judged"];
// By what they show. A card that stays the same keeps its ticks, and stays open.
let cards = new Map();
let lastChange;

// If the server has lost the file, as after a restart, it is sent again.
export async function askQueue(route, more) {
  const { rules, corrections, view, file } = work;
  try {
    return await request(`${file.queue}/${route}`, carrying({ rules, corrections, ...view, ...more }));
  } catch (error) {
    if (file !== work.file) return null;
    if (!error.isGone) throw error;
    if (!(await load())) return null;
    showQueue();
    return askQueue(route, more);
  }
}

export const showQueue = latest(async () => {
  if (!isLoaded()) return;
  const { file } = work;
  if (lastChange?.file !== file) lastChange = null;
  const change = lastChange;
  const answer = await (await askQueue("posts", { last: change?.post.key }))?.json();
  if (!answer || file !== work.file) return;
  showError("");
  byId("status").textContent = `${file.name}, column “${answer.column}”. ${answer.summary}`;
  byId("queue").hidden = false;
  showHistogram(answer.histogram);
  showCounts(answer);
  showLastChange(change, answer.last);
  showPosts(answer.posts);
  showPages(answer);
});

function turnTo(shown, page) {
  keepView({ shown, page });
  return showQueue();
}

function showPages({ page, pages, posts }) {
  byId("page-number").textContent = posts.length ? `Page ${page + 1} of ${pages}` : "No posts";
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = target < 0 || target >= pages;
    byId(id).onclick = async () => {
      await turnTo(work.view.shown, target);
      byId("filters").scrollIntoView();
      byId("posts").firstChild?.focus({ preventScroll: true });
    };
  }
}

function showPosts(posts) {
  const list = byId("posts"), focused = document.activeElement;
  const position = [...list.children].findIndex((one) => one.contains(focused));
  const focusedKey = list.children[position]?.dataset.key;
  cards = new Map(posts.map((post) => {
    const content = JSON.stringify(post);
    return [content, cards.get(content) ?? queued(post)];
  }));
  list.replaceChildren(...cards.values());
  if (position < 0) return;

  // Focus stays on its control, or goes to the post that took the place of one that left.
  const same = [...list.children].find((one) => one.dataset.key === focusedKey);
  const control = [...(same?.querySelectorAll("[name]") ?? [])].find((one) => one.name === focused.name);
  (control ?? same ?? list.children[position] ?? list.lastChild ?? byId("undo")).focus({ preventScroll: true });
}

function queued(post) {
  const canCorrect = model.levels.length && post.skipped !== "blank";
  const made = card("li", post, canCorrect && corrector(post, (correction) => {
    lastChange = { file: work.file, post, correction };
    return correct(post.key, correction).then(showQueue);
  }));
  made.tabIndex = -1;
  made.dataset.key = post.key;
  return made;
}

function showLastChange(change, action) {
  byId("last-change").hidden = !change;
  if (!change) return;
  const { post, correction } = change;
  const outcome = correction ? `is labelled “${meaning(correction.label)}”` : "is back in the queue";
  byId("last-label").replaceChildren(badge(action), ` ${titled(post.place)} ${outcome}.`);
  byId("undo").onclick = async () => {
    lastChange = null;
    await correct(post.key, post.correction);
    await showQueue();
    [...byId("posts").children].find((one) => one.dataset.key === post.key)?.focus();
  };
}

function showHistogram(histogram) {
  const totals = histogram.allow.map((_, step) => ACTIONS.reduce((sum, x) => sum + histogram[x][step], 0));
  byId("histogram").replaceChildren(...totals.map((total, step) => {
    const bars = ACTIONS.filter((name) => histogram[name][step]).map((name) => {
      const bar = element("span", { className: name });
      bar.style.height = `${(100 * histogram[name][step]) / Math.max(...totals)}%`;
      return bar;
    });
    return element("div", { title: total.toLocaleString() }, bars);
  }));
}

function showCounts({ lists, actions }) {
  const totals = ACTIONS.map((name) => `${actions[name].toLocaleString()} to ${name}`);
  byId("actions").textContent = `Whole file: ${totals.join(", ")}.`;
  byId("save-corrections").textContent = `Download corrections (${lists.judged.toLocaleString()})`;
  byId("save-corrections").disabled = !lists.judged;

  const hadFocus = byId("filters").contains(document.activeElement);
  byId("filters").replaceChildren(...LISTS.map((name) =>
    toggle(`${titled(name)} ${lists[name].toLocaleString()}`, name === work.view.shown, () => turnTo(name, 0))));
  if (hadFocus) byId("filters").querySelector("[aria-pressed=true]").focus();
}
