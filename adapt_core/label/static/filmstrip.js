// The row of thumbnails.

import { byId, counted, html, setCurrent, setText, syncChildren } from "./dom.js";
import { frameWithId, pictureUrl, state } from "./server.js";

const HEIGHT = 68;

export class Filmstrip {
  element = byId("frames");

  constructor(onChoice) {
    this.onChoice = onChoice;
  }

  update(current) {
    syncChildren(
      this.element,
      state.frames,
      (frame) => frame.id,
      (frame) => this.#thumbnail(frame),
      (item, frame) => {
        const button = item.firstChild;
        setCurrent(button, frame.id === current?.id);
        button.tabIndex = frame.id === current?.id ? 0 : -1; // the other frames have keys of their own
        button.setAttribute("aria-label", `${frame.name}, ${counted(frame.marks.length, "click")}`);
        setText(item.querySelector(".count"), frame.marks.length ? String(frame.marks.length) : "");
      },
    );
  }

  revealCurrent() {
    this.element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  visibleOverlays() {
    const strip = this.element.getBoundingClientRect();
    return [...this.element.children]
      .filter((item) => {
        const box = item.getBoundingClientRect();
        return box.right > strip.left && box.left < strip.right;
      })
      .map((item) => ({
        element: item.querySelector(".overlay"),
        attribute: "src",
        frame: frameWithId(item.dataset.key),
        isStillWanted: () => true,
      }));
  }

  #thumbnail(frame) {
    const picture = html("img", { src: pictureUrl(frame, "thumbnail.jpg"), alt: "", loading: "lazy" });
    const overlay = html("img", { class: "overlay", alt: "" });
    const button = html("button", { title: frame.name }, picture, overlay, html("span", { class: "count" }));
    Object.assign(button.style, { height: `${HEIGHT}px`, width: `${(HEIGHT * frame.width) / frame.height}px` });
    button.onclick = () => this.onChoice(frame.id);
    return html("li", {}, button);
  }
}
