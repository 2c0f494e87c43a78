// What the profiler says of one of its kernels.

/** @import { Launch, Superkernel } from "skprof/answers.js" */
import { el } from "skprof/base/dom.js";
import { time } from "skprof/base/format.js";
import { counterText, missesOf, pipesOf } from "skprof/inside/counters.js";

/** @param {Launch} launch */
function describe({ id, duration_ns: durationNs, rank, step, task }) {
  const facts = [
    `${id} took ${time(durationNs)} on rank ${rank}`,
    step > 0 && `step ${step}`,
    typeof task?.stream === "number" && `stream ${task.stream}`,
    typeof task?.id === "number" && `task ${task.id}`,
  ];
  return facts.filter(Boolean).join(", ");
}

/**
 * @param {Superkernel} kernel
 * @param {Launch | undefined} launch
 */
export function kernelFacts({ core, shapes, counters }, launch) {
  /** @type {(title: string, text: string | null | undefined) => HTMLElement | null} */
  const fact = (title, text) => (text ? el("p", {}, el("strong", {}, `${title}: `), text) : null);
  return el("div", { id: "facts", "data-launch": launch?.id },
    fact("Chosen launch", launch && describe(launch)),
    fact("Runs on", core),
    fact("Shapes", shapes),
    fact("Pipes busy", counterText(pipesOf(counters))),
    fact("Instruction cache misses", counterText(missesOf(counters))));
}
