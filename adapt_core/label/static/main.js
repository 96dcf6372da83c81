// Joins the steps, the list of classes and the keyboard.

import { Asking } from "./asking.js";
import { ClassList, classWithKey, listenForNewClasses } from "./classes.js";
import { Clicking } from "./clicking.js";
import { byId, html, setCurrent, setText, setTexts, syncChildren } from "./dom.js";
import { Finishing } from "./finishing.js";
import { act, onState, poll, state } from "./server.js";

const steps = { click: new Clicking(), ask: new Asking(), finish: new Finishing() };
const classList = new ClassList(choose);
let step = null;

function choose(name) {
  step.choose(name);
  classList.update(step.chosen);
  if (step === steps.click) step.update();
}

function showStep() {
  const wanted = location.hash.slice(1);
  const name = wanted in state.steps ? wanted : Object.keys(state.steps)[0];
  for (const other of Object.keys(steps)) {
    const link = byId(`step-${other}`);
    byId(other).hidden = other !== name;
    link.hidden = !(other in state.steps) || Object.keys(state.steps).length === 1;
    setText(link, state.steps[other] ?? "");
    setCurrent(link, other === name);
  }
  if (step !== steps[name]) (step = steps[name]).enter();
  step.update();
}

function showCameras() {
  const link = (camera) => html("a", { href: `../${state.cameras.indexOf(camera)}/` }, camera.name);
  syncChildren(byId("cameras"), state.cameras, (camera) => camera.name, link, (shown, camera) => setCurrent(shown, camera.is_current));
  byId("cameras").hidden = state.cameras.length === 1;
}

function update() {
  document.title = `${state.title} · panoseg`;
  setText(byId("title"), state.title);
  setText(byId("saved"), state.saved);
  setText(byId("activity"), state.activity);
  setText(byId("classes-title"), state.classes_title);
  setTexts(byId("notices"), "p", state.notices);
  byId("new-class").hidden = !state.takes_classes;
  byId("whole-flight").hidden = state.no_wires === null;
  byId("no-wires").checked = Boolean(state.no_wires);
  showCameras();
  showStep();
  classList.update(step.chosen);
}

function belongsToControl({ key, target }) {
  if (target === byId("class-names")) return true;
  return (key === "Enter" && target.matches("a, button")) || (key === " " && target.matches("button, input"));
}

document.onkeydown = (event) => {
  if (!step || event.altKey || belongsToControl(event)) return;
  const isCommand = event.ctrlKey || event.metaKey;
  const entry = classWithKey(event.key);
  if (event.key === (isCommand ? "z" : "Backspace")) {
    if (!event.repeat) step.undo();
  } else if (isCommand) return;
  else if (entry) {
    if (!event.repeat) choose(entry.name);
  } else if (!step.press(event)) return;
  event.preventDefault();
};

// A control that kept the focus after the mouse had used it would take the next Space for itself.
document.onclick = ({ detail }) => {
  if (detail && document.activeElement.matches("button, [type=checkbox]")) document.activeElement.blur();
};
byId("no-wires").onchange = (event) => act("no-wires", { value: event.target.checked });
window.onhashchange = () => state && update();
listenForNewClasses((name) => step === steps.click && choose(name));
onState(update);
poll();
