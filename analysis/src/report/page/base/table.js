// Tables that sort and search. Long ones come in pages, and are drawn as far as they are read.

/** @import { Child, Column, Columns, TableOptions } from "skprof/base/types.js" */
/** @import { Page } from "skprof/answers.js" */
import { ask, failure } from "skprof/base/ask.js";
import { el, link, note, replace } from "skprof/base/dom.js";
import { count } from "skprof/base/format.js";
import { adjust, follow, placeOf } from "skprof/base/place.js";

const ROWS_AT_A_TIME = 100;
/** A sort or a search fetches no more rows than this. */
const MOST_SEARCHED = 10_000;

/** @template Row */
export class Table {
  /** @type {Row[]} In the order in which they are shown. */
  #rows;
  #total;
  #columns;
  #options;
  #heads;
  #body = el("tbody");
  #foot = el("div");
  /** @type {Map<Row, HTMLElement>} */
  #lines = new Map();
  #shown = ROWS_AT_A_TIME;
  /** @type {string[]} */
  #terms = [];
  /** @type {((a: Row, b: Row) => number) | null} */
  #order = null;
  /** @type {(from: number) => Promise<Page<Row>>} */
  #fetch;
  /** Pages are fetched one after the other. */
  #fetching = Promise.resolve();
  /** @type {Child} Why there are no more rows. */
  #failure = null;

  /**
   * @param {string} label
   * @param {Row[] | Page<Row>} rows All of them, or the first page.
   * @param {Columns<NoInfer<Row>>} columns
   * @param {TableOptions<NoInfer<Row>>} options
   */
  constructor(label, rows, columns, options = {}) {
    const page = Array.isArray(rows) ? { table: "", rows, total: rows.length } : rows;
    this.#rows = [...page.rows];
    this.#total = page.total;
    this.#fetch = (from) => ask("rows", { table: page.table, from });
    this.#columns = columns.filter((column) => !!column);
    this.#options = options;
    this.#heads = this.#columns.map((column) => this.#head(column));
    const table = el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, this.#heads)), this.#body);
    this.box = el("div", {}, el("div", { class: "scroll" }, table), this.#foot);
    this.#draw();
  }

  /**
   * Keeps the rows that have every word of a text.
   * @param {string} text
   */
  search(text) {
    this.#terms = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.#draw();
    if (this.#terms.length > 0) void this.#load(MOST_SEARCHED);
  }

  /**
   * Marks some rows, and scrolls the table to the first.
   * @param {(row: Row) => boolean} marked
   */
  mark(marked) {
    this.#options = { ...this.#options, marked };
    this.#shown = Math.max(this.#shown, this.#kept().findIndex(marked) + 1);
    this.#draw();
    requestAnimationFrame(() => {
      const line = this.#body.querySelector(".marked");
      const scroller = this.#body.closest(".scroll");
      if (!(line instanceof HTMLElement) || !scroller) return;
      const top = line.offsetTop - scroller.scrollTop;
      if (top < 0 || top + line.offsetHeight > scroller.clientHeight) scroller.scrollTop = line.offsetTop - scroller.clientHeight / 2;
    });
  }

  /** @param {Column<Row>} column */
  #head(column) {
    const order = column.title && column.title === this.#options.sortedBy ? "descending" : null;
    const head = el("th", { scope: "col", class: column.text ? "text" : null, "aria-sort": order, title: column.help });
    const title = column.head ?? column.title;
    return replace(head, column.value ? link(title, () => this.#sort(column, head)) : title);
  }

  /**
   * @param {Column<Row>} column
   * @param {HTMLElement} head
   */
  #sort(column, head) {
    const before = head.getAttribute("aria-sort");
    const isAscending = before ? before === "descending" : Boolean(column.text);
    for (const other of this.#heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    this.#order = (a, b) => (isAscending ? 1 : -1) * compare(column.value?.(a), column.value?.(b));
    this.#draw();
    void this.#load(MOST_SEARCHED);
  }

  /** @param {number} wanted The rows to have, if there are so many. */
  #load(wanted) {
    const lacksRows = () => !this.#failure && this.#rows.length < Math.min(wanted, this.#total);
    this.#fetching = this.#fetching.then(async () => {
      if (!lacksRows()) return;
      try {
        while (lacksRows()) {
          const page = await this.#fetch(this.#rows.length);
          this.#rows.push(...page.rows);
          this.#total = page.total;
        }
      } catch (error) {
        this.#failure = failure(error, "The rest");
      }
      this.#draw();
    });
    return this.#fetching;
  }

  async #showMore() {
    const firstNew = this.#body.children.length;
    this.#shown += 5 * ROWS_AT_A_TIME;
    await this.#load(this.#terms.length > 0 ? this.#rows.length + MOST_SEARCHED : this.#shown);
    this.#draw();
    const line = this.#body.children[firstNew];
    if (!(line instanceof HTMLElement)) return;
    line.tabIndex = -1;
    line.focus();
  }

  /** @param {Row} row */
  #line(row) {
    /** @param {Column<Row>} column */
    const cell = (column) => {
      const kind = column.wide ? "text wide" : column.text ? "text" : null;
      return el("td", { class: kind, ...column.cell?.(row) }, column.show(row));
    };
    const line = this.#lines.get(row) ?? el("tr", {}, this.#columns.map(cell));
    this.#lines.set(row, line);
    return line;
  }

  #kept() {
    if (this.#order) this.#rows.sort(this.#order);
    if (this.#terms.length === 0) return this.#rows;
    return this.#rows.filter((row) => {
      const text = `${textOf(this.#line(row))} ${this.#options.words?.(row) ?? ""}`.toLowerCase();
      return this.#terms.every((term) => hasTerm(text, term));
    });
  }

  #draw() {
    const kept = this.#kept();
    const lines = kept.slice(0, this.#shown).map((row) => {
      const line = this.#line(row);
      line.classList.toggle("marked", this.#options.marked?.(row) ?? false);
      return line;
    });
    const isSame = lines.length > 0 && lines.length === this.#body.children.length
      && lines.every((line, at) => line === this.#body.children[at]);
    // Putting the same rows in again would take the focus from a link in them.
    if (!isSame) {
      const none = el("td", { colspan: this.#columns.length, class: "text soft" }, "Nothing matches.");
      replace(this.#body, lines.length > 0 ? lines : el("tr", {}, none));
    }
    const unfetched = this.#total - this.#rows.length;
    const hasMore = kept.length > lines.length || (unfetched > 0 && !this.#failure);
    const isPartial = unfetched > 0 && (this.#order !== null || this.#terms.length > 0);
    replace(this.#foot,
      (hasMore || unfetched > 0) && note(`${count(lines.length)} of ${count(this.#total)} rows. `,
        isPartial && `Only the first ${count(this.#rows.length)} are sorted and searched. `,
        hasMore && link("Show more", () => this.#showMore())),
      this.#failure);
  }
}

/**
 * A table that needs no more than to be shown.
 * @template Row
 * @param {string} label
 * @param {Row[] | Page<Row>} rows
 * @param {Columns<NoInfer<Row>>} columns
 * @param {TableOptions<NoInfer<Row>>} [options]
 */
export const table = (label, rows, columns, options) => new Table(label, rows, columns, options).box;

/**
 * The first page of one of the long tables.
 * @param {string} name
 * @returns {Promise<Page<any>>}
 */
export const firstPage = (name) => ask("rows", { table: name, from: 0 });

/**
 * A search field whose text is kept in the address.
 * @param {string} label
 * @param {string} key
 * @param {(text: string) => void} onsearch
 * @param {AbortSignal} signal
 */
export function searchBox(label, key, onsearch, signal) {
  const input = el("input", { type: "search", placeholder: "Search", "aria-label": label });
  input.addEventListener("input", () => adjust({ [key]: input.value || null }));
  follow([key], () => {
    input.value = placeOf(key) ?? "";
    onsearch(input.value);
  }, signal);
  return input;
}

/** @type {(a: string | number | null | undefined, b: string | number | null | undefined) => number} */
function compare(a, b) {
  if (typeof a === "string" && typeof b === "string") return a.localeCompare(b, "en", { numeric: true });
  return Math.sign(Number(a ?? -Number.MAX_VALUE) - Number(b ?? -Number.MAX_VALUE));
}

/**
 * A row's text, with a space wherever an element ends.
 * @param {Node} node
 * @returns {string}
 */
function textOf(node) {
  return node instanceof Text ? node.data : ` ${[...node.childNodes].map(textOf).join("")} `;
}

/** A whole number is looked for as an id, so 11 finds neither 113 nor 11.5. */
function hasTerm(/** @type {string} */ text, /** @type {string} */ term) {
  if (!/^\d+$/.test(term)) return text.includes(term);
  return new RegExp(`(?<![\\da-z.])${term}(?![\\da-z]|\\.\\d)`).test(text);
}
