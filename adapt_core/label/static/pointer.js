// The mouse on a viewer: a press that stays put is a click, and one that moves is a drag.

const DRAG_PIXELS = 5;

export function followPointer(viewer, onClick, onRightClick) {
  const { element } = viewer;
  let press = null;
  element.onpointerdown = (event) => {
    if (event.button !== 0 || !viewer.frame) return;
    press = { x: event.clientX, y: event.clientY, centre: viewer.centre, isDrag: false };
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => {
    if (!press) return;
    const moved = [event.clientX - press.x, event.clientY - press.y];
    press.isDrag ||= Math.hypot(...moved) > DRAG_PIXELS;
    if (!press.isDrag) return;
    viewer.centre = press.centre.map((value, axis) => value - moved[axis] / viewer.scale);
    viewer.draw();
  };
  element.onpointerup = (event) => {
    if (press && !press.isDrag) {
      const point = viewer.pointOf(event);
      if (viewer.inside(point).every((value, axis) => Math.abs(value - point[axis]) < 1)) onClick(point);
    }
    press = null;
  };
  element.onpointercancel = () => (press = null);
  element.oncontextmenu = (event) => {
    event.preventDefault();
    if (viewer.frame) onRightClick(viewer.pointOf(event));
  };
  element.onwheel = (event) => {
    event.preventDefault();
    if (viewer.frame) viewer.zoomBy(Math.exp(-event.deltaY / 300), viewer.pointOf(event));
  };
}
