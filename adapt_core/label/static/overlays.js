// Keeps the overlays that can be seen up to date: one at a time, and the large one before any thumbnail.

import { pictureUrl, state } from "./server.js";

const RETRY_MS = 1000;

export class Overlays {
  #isLoading = false;

  // `visible` lists what is on the screen, most wanted first: each with an element, its URL attribute and a frame.
  constructor(visible) {
    this.visible = visible;
  }

  async refresh() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    for (let stale; (stale = this.#firstStale()); ) await load(stale);
    this.#isLoading = false;
  }

  #firstStale() {
    return this.visible().find(({ element, attribute, frame }) => element.getAttribute(attribute) !== urlOf(frame));
  }
}

function urlOf(frame) {
  return frame.overlay ? `${pictureUrl(frame, "overlay.png")}?revision=${state.revision}-${frame.overlay}` : null;
}

// The old overlay stays until the new one is there, so that nothing flickers.
async function load({ element, attribute, frame, isStillWanted }) {
  const url = urlOf(frame);
  if (!url) return element.removeAttribute(attribute);
  const image = Object.assign(new Image(), { src: url });
  try {
    await image.decode();
    if (isStillWanted()) element.setAttribute(attribute, url);
  } catch {
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
