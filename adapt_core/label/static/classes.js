// The list of classes, which is also the legend and the keys' crib.

import { byId, html, setText, syncChildren } from "./dom.js";
import { act, state } from "./server.js";

export const classNamed = (name) => state.classes.find((entry) => entry.name === name);

// Caps Lock gets in the way only of a key that has a capital twin.
export function classWithKey(key) {
  return [key, key.toLowerCase()].map((one) => state.classes.find((entry) => entry.key === one)).find(Boolean);
}

export class ClassList {
  constructor(onChoice) {
    this.onChoice = onChoice;
  }

  update(chosen) {
    syncChildren(
      byId("classes"),
      state.classes,
      (entry) => entry.name,
      (entry) => this.#row(entry.name),
      (row, entry) => {
        row.querySelector(".swatch").style.background = entry.colour;
        row.querySelector(".swatch").hidden = !entry.colour;
        row.querySelector(".class").setAttribute("aria-pressed", entry.name === chosen);
        row.querySelector(".remove").disabled = !entry.removable;
        setText(row.querySelector("kbd"), entry.key);
        setText(row.querySelector(".count"), entry.clicks ? String(entry.clicks) : "");
      },
    );
    byId("take-classes").hidden = !state.model_classes.length;
    byId("take-classes").title = state.model_classes.join(", ");
    setText(byId("take-classes"), `${state.has_model_classes ? "Drop" : "Take"} the model's ${state.model_classes.length} classes`);
  }

  #row(name) {
    const parts = [html("kbd"), ...["swatch", "name", "count"].map((part) => html("span", { class: part }))];
    const button = html("button", { class: "class" }, ...parts);
    button.querySelector(".name").textContent = name;
    button.onclick = () => this.onChoice(name);
    const remove = html("button", { class: "remove", "aria-label": `Remove the class ${name}`, title: "Remove" }, "×");
    remove.onclick = () => act("classes/remove", { names: [name] });
    return html("li", {}, button, remove);
  }
}

// `onAdded` is given the first of the new classes.
export function listenForNewClasses(onAdded) {
  const input = byId("class-names");
  async function add(names) {
    const answer = names.length && (await act("classes", { names }));
    if (!answer) return;
    input.value = "";
    input.blur();
    onAdded(answer.added[0]);
  }
  byId("new-class").onsubmit = (event) => {
    event.preventDefault();
    add(input.value.split(",").filter((name) => name.trim()));
  };
  input.addEventListener("keydown", (event) => event.key === "Escape" && input.blur());
  byId("take-classes").onclick = () =>
    state.has_model_classes ? act("classes/remove", { names: state.model_classes }) : add(state.model_classes);
}
