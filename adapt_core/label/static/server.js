// Talking to the server. The page shows only what the server says is on the disk.

import { byId, setText } from "./dom.js";

const POLL_MS = 1000;
const BUSY_POLL_MS = 300; // while frames are being prepared
const listeners = [];
let queue = Promise.resolve();

export let state = null;

export const onState = (listener) => listeners.push(listener);

export const frameWithId = (id) => state.frames.find((frame) => frame.id === id);

export const pictureUrl = (frame, name = "picture.jpg") => `frames/${frame.id}/${name}`;

export function showError(message) {
  setText(byId("error"), message);
  byId("error").hidden = !message;
}

async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body ? post : {}).catch(() => null);
  // A server that was started again on the same port has another token.
  const isGone = !response || response.status === 403;
  byId("stopped").hidden = !isGone;
  if (isGone) return null;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Requests go one after the other, so that an old answer never overwrites a newer one. Gives null on a failure.
export function call(path, body) {
  queue = queue.then(async () => {
    try {
      const answer = await request(path, body);
      if (answer?.state) {
        state = answer.state;
        listeners.forEach((listener) => listener());
      }
      return answer;
    } catch (error) {
      showError(error.message);
      return null;
    }
  });
  return queue;
}

// For what the user does: the error of an earlier action goes.
export function act(path, body = {}) {
  showError("");
  return call(path, body);
}

export async function poll() {
  await call("state");
  setTimeout(poll, state?.activity ? BUSY_POLL_MS : POLL_MS);
}
