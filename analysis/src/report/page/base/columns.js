// The usual columns of tables.

/** @import { Child, Column } from "skprof/base/types.js" */
/** @import { Times } from "skprof/answers.js" */
import { el, meter } from "skprof/base/dom.js";
import { clip, largest, percent, time } from "skprof/base/format.js";

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null | undefined} value
 * @param {(value: number) => Child} format
 * @param {string} [help]
 * @returns {Column<Row>}
 */
export function numberColumn(title, value, format = String, help = undefined) {
  /** @param {Row} row */
  const show = (row) => {
    const number = value(row);
    return number === null || number === undefined ? "–" : format(number);
  };
  return { title, value, show, help };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null | undefined} value
 * @param {string} [help]
 */
export const timeColumn = (title, value, help) => numberColumn(title, value, time, help);

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string} value
 * @param {(row: Row) => Child} show
 * @returns {Column<Row>}
 */
export const textColumn = (title, value, show = value) => ({ title, value, show, text: true });

/**
 * Text that wraps, and takes the room that is left.
 * @type {typeof textColumn}
 */
export const wideColumn = (title, value, show) => ({ ...textColumn(title, value, show), wide: true });

/**
 * @template {{ model: string }} Row
 * @returns {Column<Row>}
 */
export const modelColumn = () => textColumn("Model", (row) => clip(row.model, 24));

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => number} value
 */
export function shareColumn(rows, value) {
  const most = largest(rows.map(value)) || 1;
  return numberColumn("Share", value, (share) => [percent(share), meter(share / most)]);
}

/** @returns {Column<Times>[]} */
export const percentileColumns = () => [
  timeColumn("p50", (row) => row.p50_ns),
  timeColumn("p90", (row) => row.p90_ns),
  timeColumn("p99", (row) => row.p99_ns),
  timeColumn("max", (row) => row.max_ns),
];

/**
 * Small print under a cell's text.
 * @param {string | false | null | undefined} text
 */
export const secondLine = (text) => text && el("div", { class: "shape" }, clip(text, 240));
