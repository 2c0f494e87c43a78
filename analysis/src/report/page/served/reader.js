// Whether the reader is in the middle of something that a new draw would spoil.

/** A pause as long as this ends a zoom, a scroll or a look at tooltips. */
const QUIET_MS = 2000;

let lastActed = -Infinity;
let isDragging = false;

for (const name of ["pointerdown", "pointermove", "pointerup", "pointercancel", "wheel", "keydown"]) {
  addEventListener(name, (event) => {
    lastActed = performance.now();
    if (event instanceof PointerEvent) isDragging = event.buttons !== 0;
  }, { capture: true, passive: true });
}

export const isReaderBusy = () => isDragging || performance.now() - lastActed < QUIET_MS;
