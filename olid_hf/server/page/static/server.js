// Requests to `olid-hf demo`, and showing why one failed.

import { byId } from "./elements.js";

// Names the model and the policy that this tab was opened with.
let setup;

export async function request(path, options) {
  const headers = setup && { "If-Match": setup };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("No answer came. Start olid-hf demo again, then reload this page.");
  });
  if (response.ok) return response;
  if (response.status === 412) location.reload();
  if (response.status === 413) throw new Error(`That is too large. ${model.limits.advice}`);
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : "That failed. The terminal may say why.";
  throw Object.assign(new Error(message), { isGone: response.status === 404 });
}

export const requestJson = async (path, options) => (await request(path, options)).json();
export const withJson = (content, method = "POST") => ({ method, body: JSON.stringify(content) });

export const showError = (message) => Object.assign(byId("error"), { textContent: message, hidden: !message });
addEventListener("unhandledrejection", (event) => showError(event.reason.message));

// Wraps a task so that its runs never overlap. Any calls during a run lead to one more run after it.
export function oneAtATime(task) {
  let running, isStale;
  async function run() {
    while (isStale) {
      isStale = false;
      await task().catch((error) => showError(error.message));
    }
    running = null;
  }
  return () => {
    isStale = true;
    return (running ??= run());
  };
}

export const model = await requestJson("model");
({ setup } = model);
