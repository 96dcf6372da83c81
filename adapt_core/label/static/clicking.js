// The first step: choose a class, and click on it.

import { classNamed } from "./classes.js";
import { byId, setText } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";
import { History } from "./history.js";
import { Overlays } from "./overlays.js";
import { followPointer } from "./pointer.js";
import { classAt } from "./readout.js";
import { act, call, frameWithId, showError, state } from "./server.js";
import { Viewer } from "./viewer.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
const TURNS = { ",": -1, PageUp: -1, ".": 1, PageDown: 1 };
const STEP = 24; // these three in screen pixels
const FINE_STEP = 2;
const REACH = 20;

export class Clicking {
  viewer = new Viewer(byId("viewer"));
  filmstrip = new Filmstrip((id) => this.#turnTo(id));
  overlays = new Overlays(() => this.#visibleOverlays());
  history = new History("clicks");
  chosen = sessionStorage.getItem("class");
  started = []; // the first end of a line

  constructor() {
    followPointer(
      this.viewer,
      (point) => {
        this.viewer.ring = null;
        this.#click(point);
      },
      (point) => this.#removeNear(point),
    );
    this.viewer.element.addEventListener("pointermove", (event) => this.frame && this.#readOut(this.viewer.pointOf(event)));
    this.viewer.element.onpointerleave = () => setText(byId("readout"), "");
    this.filmstrip.element.onscroll = () => this.overlays.refresh();
    byId("undo").onclick = () => this.undo();
    byId("colours").onchange = (event) => document.body.classList.toggle("plain", !event.target.checked);
  }

  get frame() {
    return this.viewer.frame && frameWithId(this.viewer.frame.id);
  }

  enter() {
    this.viewer.element.focus({ focusVisible: false });
  }

  update() {
    if (!this.frame && state.frames.length) this.#show(frameWithId(sessionStorage.getItem("frame")) ?? state.frames[0]);
    if (!classNamed(this.chosen)) this.chosen = state.first_class;
    const { frame } = this;
    setText(byId("hint"), this.started.length ? "Now click further along the same wire. Escape cancels." : state.hint);
    this.filmstrip.update(frame);
    if (!frame) return;
    setText(byId("frame-name"), `Frame ${state.frames.indexOf(frame) + 1} of ${state.frames.length}${frame.is_earlier ? ", from an earlier flight" : ""}.`);
    const marks = [...frame.marks, { class: this.chosen, points: this.started }];
    this.viewer.marks = marks.map((mark) => ({ points: mark.points, colour: classNamed(mark.class)?.colour ?? "#888" }));
    this.viewer.draw();
    this.overlays.refresh();
  }

  choose(name) {
    sessionStorage.setItem("class", (this.chosen = name));
    this.started = [];
    this.enter();
  }

  undo() {
    if (this.started.length) return this.#cancelLine();
    return this.history.undo(async ({ path, mark }) => {
      if ((await act(path, mark)) && mark.frame !== this.frame.id) this.#turnTo(mark.frame);
    });
  }

  // Says whether the key was one of this step's.
  press({ key, shiftKey }) {
    const { viewer } = this;
    if (!this.frame) return false;
    if (key in ARROWS) this.#aim(ARROWS[key], shiftKey ? FINE_STEP : STEP);
    else if (key in ZOOMS) viewer.zoomBy(ZOOMS[key], viewer.ring ?? viewer.centre);
    else if (key in TURNS) this.#turnBy(TURNS[key]);
    else if (key === "Enter" && viewer.ring) this.#click(viewer.ring);
    else if (key === "Enter") this.#aim([0, 0], 0);
    else if (key === "Delete" && viewer.ring) this.#removeNear(viewer.ring);
    else if (key === "Escape") this.#cancelLine();
    else if (key === " ") byId("colours").click();
    else return false;
    return true;
  }

  #aim(direction, step) {
    const { viewer } = this;
    const from = viewer.ring ?? viewer.centre;
    viewer.ring = viewer.inside(from.map((value, axis) => value + (direction[axis] * step) / viewer.scale));
    viewer.reveal(viewer.ring);
    this.#readOut(viewer.ring);
    this.enter();
  }

  async #readOut(point) {
    setText(byId("readout"), await classAt(this.viewer, point));
  }

  #click(point) {
    const entry = classNamed(this.chosen);
    if (!entry) return showError("Choose a class on the left first, or add one.");
    const points = [...this.started, this.viewer.inside(point).map((value) => Math.floor(value) + 0.5)];
    this.started = points.length < entry.points ? points : [];
    if (this.started.length) return this.update();
    this.#change("marks", "marks/remove", { frame: this.frame.id, label: entry.name, points });
  }

  #removeNear([x, y]) {
    const distance = (mark) => Math.min(...mark.points.map((point) => Math.hypot(point[0] - x, point[1] - y)));
    const [nearest] = [...this.frame.marks].sort((a, b) => distance(a) - distance(b));
    if (!nearest || distance(nearest) * this.viewer.scale > REACH) return;
    this.#change("marks/remove", "marks", { frame: this.frame.id, label: nearest.label, points: nearest.points });
  }

  #change(path, undoingPath, mark) {
    this.history.record(async () => (await act(path, mark))?.changed && { path: undoingPath, mark });
  }

  #cancelLine() {
    this.started = [];
    this.update();
  }

  #show(frame) {
    sessionStorage.setItem("frame", frame.id);
    this.started = [];
    this.viewer.show(frame);
    this.viewer.ring &&= this.viewer.inside(this.viewer.ring);
    call("open", { frame: frame.id });
  }

  #turnBy(step) {
    const { frames } = state;
    this.#turnTo(frames[(frames.indexOf(this.frame) + step + frames.length) % frames.length].id);
  }

  #turnTo(id) {
    this.#show(frameWithId(id));
    this.update();
    this.filmstrip.revealCurrent();
    this.enter();
  }

  #visibleOverlays() {
    const { frame } = this;
    if (!frame || byId("click").hidden) return [];
    const isStillWanted = () => this.frame.id === frame.id;
    return [{ element: this.viewer.overlay, attribute: "href", frame, isStillWanted }, ...this.filmstrip.visibleOverlays()];
  }
}
