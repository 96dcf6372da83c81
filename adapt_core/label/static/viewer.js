// A frame with its overlay and marks. Points are in the frame's own pixels, as in labelme: the first spans 0 to 1.

import { svg } from "./dom.js";
import { pictureUrl } from "./server.js";

const MOST_SCREEN_PIXELS_PER_PIXEL = 12;
const DOT_RADIUS = 6;
const RING_RADIUS = 11;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewer {
  frame = null;
  centre = [0, 0];
  zoom = 1; // 1 fits the whole frame
  marks = []; // each with points and a colour
  ring = null;
  reach = 0; // the ring's radius in the frame's pixels, where that means something

  constructor(element) {
    this.element = element;
    this.pictures = svg("g");
    this.overlay = svg("image", { class: "overlay", preserveAspectRatio: "none" });
    this.drawn = svg("g");
    element.append(this.pictures, this.overlay, this.drawn);
    new ResizeObserver(() => this.draw()).observe(element);
  }

  // With `wraps`, the view goes on across a panorama's seam. Resolves once the picture has loaded, or failed to.
  show(frame, wraps = false) {
    const { width, height } = frame;
    Object.assign(this, { frame, wraps, zoom: 1, centre: [width / 2, height / 2] });
    const beside = 0.999 * width; // tucked under the middle one, since a hairline at the seam would look like a pole
    const shifts = wraps ? [-beside, beside, 0] : [0];
    const pictures = shifts.map((x) => svg("image", { href: pictureUrl(frame), x, width, height }));
    this.pictures.replaceChildren(...pictures);
    this.overlay.removeAttribute("href");
    this.overlay.setAttribute("width", width);
    this.overlay.setAttribute("height", height);
    return new Promise((resolve) => (pictures[0].onload = pictures[0].onerror = resolve));
  }

  get fittingScale() {
    const { clientWidth, clientHeight } = this.element;
    return Math.min(clientWidth / this.frame.width, clientHeight / this.frame.height);
  }

  // Screen pixels for each pixel of the frame.
  get scale() {
    return this.fittingScale * this.zoom;
  }

  get span() {
    return [this.element.clientWidth / this.scale, this.element.clientHeight / this.scale];
  }

  pointOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.element.getScreenCTM().inverse());
    return [x, y];
  }

  inside([x, y]) {
    return [clamp(x, 0.5, this.frame.width - 0.5), clamp(y, 0.5, this.frame.height - 0.5)];
  }

  zoomBy(factor, fixedPoint) {
    const zoom = clamp(this.zoom * factor, 1, Math.max(1, MOST_SCREEN_PIXELS_PER_PIXEL / this.fittingScale));
    this.centre = this.centre.map((value, axis) => fixedPoint[axis] + ((value - fixedPoint[axis]) * this.zoom) / zoom);
    this.zoom = zoom;
    this.draw();
  }

  // Shows `width` pixels of the frame across.
  closeUp(point, width) {
    this.centre = point;
    this.zoom = Math.max(1, this.element.clientWidth / width / this.fittingScale);
    this.draw();
  }

  reveal(point) {
    const reach = this.span.map((side) => 0.4 * side);
    this.centre = this.centre.map((value, axis) => clamp(value, point[axis] - reach[axis], point[axis] + reach[axis]));
    this.draw();
  }

  draw() {
    if (!this.frame || !this.scale) return;
    const span = this.span;
    this.centre = [this.frame.width, this.frame.height].map((side, axis) => {
      if (this.wraps && axis === 0) return this.centre[0];
      const half = Math.min(span[axis], side) / 2;
      return clamp(this.centre[axis], half, side - half);
    });
    this.element.setAttribute("viewBox", [...this.centre.map((value, axis) => value - span[axis] / 2), ...span].join(" "));
    this.drawn.replaceChildren(...this.marks.flatMap((mark) => this.#mark(mark)), ...(this.ring ? this.#ring() : []));
  }

  #mark({ points, colour }) {
    const line = points.length > 1 ? outlined("polyline", { points: points.join(" ") }, "stroke", { stroke: colour }) : [];
    const r = DOT_RADIUS / this.scale;
    return [...line, ...points.flatMap(([cx, cy]) => outlined("circle", { cx, cy, r }, "dot", { fill: colour }))];
  }

  // Open in the middle, so that it hides nothing of what it points at.
  #ring() {
    const [cx, cy] = this.ring;
    const r = this.reach || RING_RADIUS / this.scale;
    const d = `M${cx + r},${cy}h${r} M${cx - r},${cy}h${-r} M${cx},${cy + r}v${r} M${cx},${cy - r}v${-r}`;
    const paint = { stroke: "#ffe600" };
    return [...outlined("path", { d }, "stroke", paint), ...outlined("circle", { cx, cy, r }, "stroke ring", paint)];
  }
}

// On a black halo, a shape shows on snow and at night alike.
function outlined(tag, shape, className, paint) {
  return [svg(tag, { ...shape, class: "halo" }), svg(tag, { ...shape, ...paint, class: className })];
}
