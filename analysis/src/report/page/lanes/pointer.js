// The pointer: drag to pan, Ctrl and the wheel to zoom, hover, click. The plain wheel scrolls, except over the ruler.

import { showTip } from "skprof/base/tip.js";
import { GUTTER, Scale } from "skprof/lanes/paint.js";
import { MAP_HEIGHT } from "skprof/lanes/ruler.js";
import { describe } from "skprof/lanes/words.js";
import { middle } from "skprof/lanes/zoom.js";

/** @import { Board } from "skprof/lanes/board.js" */
/** @import { Actions } from "skprof/lanes/main.js" */

/** A press that moves less is a click. */
const LEAST_DRAG = 4;
const PIXELS_OF_A_LINE = 32;
/** The wheel doubles the view in so many pixels. A pinch comes as small turns of it. */
const PIXELS_TO_DOUBLE = 150;

/**
 * @param {Board} board
 * @param {Actions} actions
 */
export function listenToPointer(board, actions) {
  const { canvas, ruler, zoom } = board;
  /** @type {{ x: number, y: number, time: number, top: number, hasMoved: boolean } | null} */
  let press = null;
  let wasDrag = false;

  /** @param {PointerEvent} event */
  const isOnMap = (event) => event.target === ruler && event.offsetY < MAP_HEIGHT && event.offsetX >= GUTTER;
  let isScrubbing = false;
  /** @param {PointerEvent} event */
  const scrub = (event) => {
    const time = new Scale(zoom.whole, board.scale.width).time(event.offsetX);
    zoom.pan((time - middle(zoom.goal)) / (zoom.goal.to - zoom.goal.from));
    actions.moved();
  };

  for (const surface of [canvas, ruler]) {
    surface.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      surface.setPointerCapture(event.pointerId);
      press = { x: event.offsetX, y: event.clientY, time: board.scale.time(event.offsetX), top: board.scroller.scrollTop, hasMoved: false };
      isScrubbing = isOnMap(event);
      if (isScrubbing) scrub(event);
    });
    surface.addEventListener("pointermove", (event) => {
      if (!press) return;
      press.hasMoved ||= Math.hypot(event.offsetX - press.x, event.clientY - press.y) >= LEAST_DRAG;
      if (isScrubbing) return scrub(event);
      if (!press.hasMoved) return;
      const { scale } = board;
      zoom.pan((press.time - scale.time(event.offsetX)) / (scale.view.to - scale.view.from));
      if (surface === canvas && event.pointerType === "mouse") board.scroller.scrollTop = press.top + press.y - event.clientY;
      actions.moved();
    });
    for (const name of ["pointerup", "pointercancel"]) {
      surface.addEventListener(name, () => {
        wasDrag = press?.hasMoved ?? false;
        press = null;
      });
    }
    surface.addEventListener("wheel", (event) => {
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_OF_A_LINE;
      const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (isSideways) zoom.pan(((event.deltaX || event.deltaY) * unit) / board.scale.width);
      else if (event.ctrlKey || event.metaKey || surface === ruler) {
        zoom.scale(2 ** ((event.deltaY * unit) / PIXELS_TO_DOUBLE), board.scale.time(Math.max(GUTTER, event.offsetX)));
      } else return;
      event.preventDefault();
      showTip();
      actions.moved();
    }, { passive: false });
  }

  canvas.addEventListener("pointermove", (event) => {
    // The page would hide the tooltip again.
    event.stopPropagation();
    const hit = press?.hasMoved || event.offsetX < GUTTER ? null : board.hitAt(event.offsetX, event.offsetY);
    const isOnName = event.offsetX < GUTTER && board.laneAt(event.offsetY)?.isOpen === false;
    canvas.style.cursor = press?.hasMoved ? "grabbing" : hit || isOnName ? "pointer" : "grab";
    const text = isOnName ? "Open this lane" : hit ? describe(hit).join("\n") : undefined;
    showTip(text, event.clientX, event.clientY);
  });
  canvas.addEventListener("click", (event) => {
    if (wasDrag || event.detail > 1) return;
    const lane = board.laneAt(event.offsetY);
    if (event.offsetX >= GUTTER) actions.choose(board.hitAt(event.offsetX, event.offsetY));
    else if (lane) actions.openLane(lane.head.rank);
  });
  canvas.addEventListener("dblclick", () => board.cursor && actions.zoomTo(board.cursor));
}
