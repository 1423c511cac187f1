// Draws the app at most once a frame, whenever something asks.

let draw = () => {};
let due = false;

/** @param {() => void} how */
export function drawWith(how) {
  draw = how;
}

export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    draw();
  });
}
