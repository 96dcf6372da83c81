// The second step, and the whole of a comparison: one point at a time, and one key for each.

import { byId, setText } from "./dom.js";
import { History } from "./history.js";
import { act, call, frameWithId, state } from "./server.js";
import { Viewer } from "./viewer.js";

// How much of a frame's width each view shows, and the fewest pixels that make a picture.
const VIEWS = { zoomed: 1 / 12, around: 1 / 3, whole: null };
const FEWEST_PIXELS = 96;

export class Asking {
  viewers = Object.keys(VIEWS).map((id) => new Viewer(byId(id)));
  history = new History("answers");
  chosen = null;
  question = null; // only while it can be seen, so that no key answers a question that nobody saw
  turn = null; // a promise, while a question is on its way

  constructor() {
    byId("skip").onclick = () => this.choose(null);
    byId("undo-answer").onclick = () => this.undo();
  }

  enter() {
    document.activeElement.blur();
    this.question = null;
  }

  update() {
    if (!this.question) this.#inTurn(() => call("question", {}));
  }

  // No name is a skip.
  choose(label) {
    const { question } = this;
    if (!question) return;
    document.activeElement.blur();
    this.#inTurn(async () => {
      let answer;
      await this.history.record(async () => {
        answer = await act("answer", { question, label });
        return answer && { question, label };
      });
      return answer ?? call("question", {}); // another tab may have gone on
    });
  }

  async undo() {
    await this.turn;
    this.#inTurn(async () => {
      let answer;
      await this.history.undo(async (entry) => (answer = await act("answer/undo", entry)));
      return answer;
    });
  }

  press({ key, repeat }) {
    if (key === " " && !repeat) this.choose(null);
    return key === " ";
  }

  // `step` gives the server's answer, which has the next question.
  #inTurn(step) {
    if (this.turn) return;
    byId("ask").setAttribute("aria-busy", true);
    this.turn = step()
      .then((answer) => answer && this.#show(answer.asking))
      .finally(() => {
        this.turn = null;
        byId("ask").setAttribute("aria-busy", false);
      });
  }

  async #show({ question, text, note, verdict }) {
    setText(byId("question"), text);
    setText(byId("ask-note"), note);
    setText(byId("verdict"), verdict);
    byId("verdict").hidden = !verdict;
    byId("views").hidden = byId("skip").hidden = !question;
    this.question = question;
    if (!question) return;
    const frame = frameWithId(question.frame);
    const loaded = this.viewers.map((viewer) => {
      const share = VIEWS[viewer.element.id];
      const picture = viewer.show(frame, state.wraps && share !== null);
      viewer.ring = question.point;
      viewer.reach = share === VIEWS.zoomed ? (question.radius ?? 0) : 0;
      if (share) viewer.closeUp(question.point, Math.max(share * frame.width, FEWEST_PIXELS));
      else viewer.draw();
      return picture;
    });
    await Promise.all(loaded);
  }
}
