// The last step: the command that trains.

import { byId, setText, setTexts } from "./dom.js";
import { state } from "./server.js";

export class Finishing {
  chosen = null;

  constructor() {
    byId("copy").onclick = async () => {
      await navigator.clipboard.writeText(state.command);
      setText(byId("copy"), "Copied");
    };
  }

  enter() {
    setText(byId("copy"), "Copy the command");
  }

  update() {
    setText(byId("folder"), state.folder);
    // A line would also break at a hyphen, in the middle of a flag.
    const words = state.command.split(/(?<= )/);
    setTexts(byId("command"), "span", words);
    setTexts(byId("advice"), "li", state.advice);
  }

  choose() {}

  undo() {}

  press() {
    return false;
  }
}
