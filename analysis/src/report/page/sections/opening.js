// Why a snapshot was saved, or where recordings end in mid-launch.

/** @import { Opening } from "skprof/answers.js" */
import { el, note, section, withCode } from "skprof/base/dom.js";
import { prose } from "skprof/base/format.js";
import { insidePlace, placeLink, stepPlace } from "skprof/base/links.js";

/** @param {Opening} opening */
export function opening({ title, is_failure: isFailure, is_snapshot: isSnapshot, quotation, sentences, remark, step, inside }) {
  const controls = el("span", { class: "links" },
    step && placeLink("Show the step", stepPlace(step)),
    inside && placeLink("Show the launch", insidePlace(inside)));
  const card = section({ id: "opening", title: prose(title), listedAs: isSnapshot ? "Reason" : "Ending", controls },
    quotation && el("blockquote", {}, quotation),
    sentences.length > 0 && el("ul", {}, sentences.map((sentence) => el("li", {}, withCode(sentence)))),
    remark && note(withCode(remark)));
  card.classList.toggle("failure", isFailure);
  return card;
}
