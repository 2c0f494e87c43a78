// Where a report file begins: its answers are inside it, each deflated on its own.

/** @import { Overview } from "skprof/answers.js" */
import { LeftOut, answerWith, keyOf } from "skprof/base/ask.js";
import { byId, el, note, replace } from "skprof/base/dom.js";
import { insidePlace } from "skprof/base/links.js";
import { adjust } from "skprof/base/place.js";
import { drawPage } from "skprof/page.js";

/** @type {{ overview: Overview, left_out: string[], answers: [string, Record<string, unknown>, string][] }} */
const { overview, left_out: leftOut, answers } = JSON.parse(byId("data").textContent ?? "");
const deflated = new Map(answers.map(([kind, parameters, text]) => [keyOf(kind, parameters), text]));

/** @param {string} base64 */
function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

answerWith(async (kind, parameters) => {
  if (kind === "overview") return overview;
  const text = deflated.get(keyOf(kind, parameters));
  if (text === undefined) throw new LeftOut();
  return inflate(text);
}, (key) => deflated.has(key));

replace(byId("footer"),
  leftOut.length > 0 && note(el("strong", {}, "Left out, to keep this file small: "), `${leftOut.join("; ")}. `,
    el("code", {}, `skprof view ${overview.inputs}`), " shows everything."),
  note(`Made by skprof ${overview.version}.`));
if (overview.saved_launch && !location.hash) adjust(insidePlace({ launch: overview.saved_launch }));
await drawPage();
