// The queue: its counts, one page of its posts, and the moderator's labels.

import { badge, card, decisionControls, meaning } from "./cards.js";
import { byId, element, titled, toggle } from "./elements.js";
import { isLoaded, load } from "./reading.js";
import { oneAtATime, request, showError, withJson } from "./server.js";
import { correct, correctionOf, corrections, keepView, work } from "./work.js";

const ACTIONS = ["remove", "review", "allow"];
const LISTS = ["queue", ...ACTIONS, "judged"];
const list = byId("posts");
// The cards, by the JSON of their posts. An unchanged card is reused, so an opened post stays open.
let cards = new Map();
// The changes that can be undone, in order, and the file that they were made in.
let history = [], historyFile;
// Counts the moderator's steps, so that an answer which was asked for before the last one is dropped.
let steps = 0;
let settling;

// If the server has lost the file, as after a restart, it is sent again.
export async function requestQueue(route, more) {
  const { rules, view: { shown, page }, file } = work;
  const state = { rules, corrections: corrections(), shown, page, ...more };
  try {
    return await request(`${file.queue}/${route}`, withJson(state));
  } catch (error) {
    if (file !== work.file) return null;
    if (!error.isGone) throw error;
    if (!(await load())) return null;
    showQueue();
    return requestQueue(route, more);
  }
}

export const showQueue = oneAtATime(async () => {
  if (!isLoaded()) return;
  const { file } = work;
  if (historyFile !== file) [history, historyFile] = [[], file];
  const change = history.at(-1), stepsBefore = steps;
  const answer = await (await requestQueue("posts", { last: change?.post.key }))?.json();
  if (!answer || file !== work.file || steps !== stepsBefore) return;
  const wasHidden = byId("queue").hidden;
  keepingPlace(() => show(answer, change));
  if (wasHidden && work.view.key) moveTo(currentCard());
});

function show(answer, change) {
  showError("");
  byId("status").textContent = `${work.file.name}, column “${answer.column}”. ${answer.summary}`;
  byId("queue").hidden = false;
  showHistogram(answer.histogram);
  showCounts(answer);
  showLastChange(change, answer.last);
  showPosts(answer.posts);
  showPages(answer);
}

// The moderator's place

const cardOf = (key) => [...list.children].find((one) => one.dataset.key === key);
export const currentCard = () => cardOf(work.view.key) ?? list.firstChild;

export function isInSight(one) {
  const { top, bottom } = one.getBoundingClientRect();
  return bottom > 0 && top < innerHeight - byId("foot").offsetHeight;
}

function markCurrent() {
  const current = currentCard();
  for (const one of list.children) one.classList.toggle("current", one === current);
}

function makeCurrent(one) {
  if (one.dataset.key !== work.view.key) keepView({ key: one.dataset.key });
  markCurrent();
}

export function moveTo(one) {
  if (!one) return;
  makeCurrent(one);
  one.focus({ preventScroll: true });
  one.scrollIntoView({ block: "nearest" });
}

// Whatever `update` does, the current post stays where it is on the screen.
function keepingPlace(update) {
  const before = currentCard();
  const top = before && scrollY > 0 && isInSight(before) ? before.getBoundingClientRect().top : null;
  update();
  const after = currentCard();
  if (after && top !== null) scrollBy(0, after.getBoundingClientRect().top - top);
}

function turnTo(view) {
  steps += 1;
  keepView(view);
  return showQueue();
}

// Goes to the first post of the next page, or with a step of -1 to the last post of the previous one.
export async function turnPage(step) {
  if (byId(step > 0 ? "next" : "previous").disabled) return;
  await turnTo({ page: work.view.page + step, key: null });
  moveTo(step > 0 ? list.firstChild : list.lastChild);
}
byId("next").onclick = () => turnPage(1);
byId("previous").onclick = () => turnPage(-1).then(() => moveTo(list.firstChild));

function showPages({ page, pages, posts }) {
  if (page !== work.view.page) keepView({ page });
  byId("page-number").textContent = posts.length ? `Page ${page + 1} of ${pages}` : "No posts";
  byId("previous").disabled = page === 0;
  byId("next").disabled = page + 1 === pages;
}

function showPosts(posts) {
  const focused = document.activeElement, hadFocus = list.contains(focused);
  const position = [...list.children].indexOf(cardOf(work.view.key));
  cards = new Map(posts.map((post) => {
    const content = JSON.stringify(post);
    return [content, cards.get(content) ?? queued(post)];
  }));
  // Cards that stay are left in the document, since putting one back would drop its focus and selection.
  const wanted = [...cards.values()];
  for (const one of [...list.children]) if (!wanted.includes(one)) one.remove();
  wanted.forEach((one, index) => one === list.children[index] || list.insertBefore(one, list.children[index] ?? null));

  // If the current post has left, the one that took its place follows it.
  const same = cardOf(work.view.key);
  if (!same && position >= 0 && list.firstChild) makeCurrent(list.children[position] ?? list.lastChild);
  markCurrent();
  if (!hadFocus || focused === document.activeElement) return;
  const control = [...(same?.querySelectorAll("[name]") ?? [])].find((one) => one.name === focused.name);
  (control ?? currentCard() ?? byId("undo")).focus({ preventScroll: true });
}

// The moderator's decisions

function queued(post) {
  const made = card("li", post, decisionControls(post, (correction) => decide(made, post, correction)));
  made.tabIndex = -1;
  made.dataset.key = post.key;
  made.addEventListener("focusin", () => makeCurrent(made));
  return made;
}

function decide(decided, post, correction) {
  makeCurrent(decided);
  history.push({ post, before: correctionOf(post.key), correction, view: work.view });
  correct(post.key, correction);
  // The next post takes its place at once, so that the moderator never waits for the server.
  const leaves = Boolean(correction) !== (work.view.shown === "judged");
  const next = decided.nextSibling;
  if (leaves && next) {
    keepingPlace(() => {
      decided.remove();
      makeCurrent(next);
    });
    moveTo(next);
  }
  steps += 1;
  const shown = showQueue();
  if (!(leaves && next)) settling = shown.then(() => moveTo(leaves && currentCard()));
}

// Resolves once the current card shows the post that the next key is meant for.
export const settled = () => settling;

export async function undo() {
  if (!history.length) return;
  const { post, before, view } = history.pop();
  correct(post.key, before);
  await turnTo(view);
  moveTo(cardOf(post.key));
}
byId("undo").onclick = undo;

function showLastChange(change, action) {
  byId("last-change").hidden = !change;
  if (!change) return;
  const { post, correction } = change;
  const outcome = !correction ? "is back in the queue"
    : correction.is_removed ? "is to be removed" : `is labelled “${meaning(correction.label)}”`;
  byId("last-label").replaceChildren(badge(action), ` ${titled(post.place)} ${outcome}.`);
}

// The counts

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

function showCounts({ lists, actions, labelled }) {
  const totals = ACTIONS.map((name) => `${actions[name].toLocaleString()} to ${name}`);
  byId("actions").textContent = `Whole file: ${totals.join(", ")}.`;
  byId("save-corrections").textContent = `Download corrections (${labelled.toLocaleString()})`;
  byId("save-corrections").disabled = !labelled;

  const hadFocus = byId("filters").contains(document.activeElement);
  byId("filters").replaceChildren(...LISTS.map((name) =>
    toggle(`${titled(name)} ${lists[name].toLocaleString()}`, name === work.view.shown,
      () => turnTo({ shown: name, page: 0, key: null }))));
  if (hadFocus) byId("filters").querySelector("[aria-pressed=true]").focus({ preventScroll: true });
}
