// Names the class under the pointer, since twenty tints on a photograph are hard to tell apart.

import { state } from "./server.js";

const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
pixel.imageSmoothingEnabled = false;
const image = new Image();

// Empty where the overlay is clear.
export async function classAt(viewer, [x, y]) {
  const url = viewer.overlay.getAttribute("href");
  if (!url || !state.takes_classes) return "";
  if (image.getAttribute("src") !== url) image.src = url;
  if (!(await image.decode().then(() => true, () => false))) return "";
  const scale = image.width / viewer.frame.width;
  pixel.clearRect(0, 0, 1, 1);
  pixel.drawImage(image, -Math.floor(x * scale), -Math.floor((y * image.height) / viewer.frame.height));
  const rgba = pixel.getImageData(0, 0, 1, 1).data;
  const distance = ({ colour }) => Math.hypot(...colour.match(/\w\w/g).map((hex, channel) => parseInt(hex, 16) - rgba[channel]));
  return rgba[3] ? state.classes.reduce((one, other) => (distance(other) < distance(one) ? other : one)).name : "";
}
