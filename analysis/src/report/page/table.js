// Tables that sort and search.

const numberColumn = (title, value, format, more = {}) => ({ title, value, show: (row) => format(value(row)), ...more });
const timeColumn = (title, value, more) => numberColumn(title, value, time, more);
const textColumn = (title, value, show = value, more = {}) => ({ title, value, show, text: true, ...more });

function shareColumn(rows, value = (row) => row.share) {
  const most = largest(rows.map(value)) || 1;
  return numberColumn("Share", value, (share) => [percent(share), meter(share / most)]);
}

const percentileColumns = () => ["p50", "p90", "p99", "max"].map((name) => timeColumn(name, (row) => row[`${name}_ns`]));

/**
 * A column has a `title`, `show(row)`, and to be sortable `value(row)`. The rows come sorted by the
 * column titled `sortedBy`. The result's `search(text)` keeps the rows whose `words(row)` hold it.
 */
function table(label, columns, rows, { sortedBy, words, marked } = {}) {
  columns = columns.filter(Boolean);
  const classes = (column) => (column.wide ? "text wide" : column.text ? "text" : null);
  const body = el("tbody");
  const lines = rows.map((row) => {
    const cells = columns.map((column) => el("td", { class: classes(column) }, column.show(row)));
    return { row, node: el("tr", { class: marked?.(row) ? "marked" : null }, cells) };
  });
  let wanted = "";
  const draw = () => {
    const kept = lines.filter(({ row }) => !wanted || words(row).toLowerCase().includes(wanted));
    const none = el("tr", {}, el("td", { colspan: columns.length, class: "text soft" }, "Nothing matches."));
    replace(body, kept.length ? kept.map((line) => line.node) : none);
  };
  const sort = (column, head) => {
    const before = head.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : Boolean(column.text);
    for (const other of heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    lines.sort((a, b) => {
      const [x, y] = [a, b].map((line) => column.value(line.row) ?? -Infinity);
      const order = typeof x === "string" ? x.localeCompare(y, "en", { numeric: true }) : (x > y) - (x < y);
      return ascending ? order : -order;
    });
    draw();
  };
  const heads = columns.map((column) => {
    const order = column.title === sortedBy ? "descending" : null;
    const head = el("th", { scope: "col", class: column.text ? "text" : null, "aria-sort": order, title: column.help });
    return replace(head, column.value ? button(column.title, () => sort(column, head)) : column.title);
  });
  draw();
  const box = el("div", { class: "scroll" }, el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, heads)), body));
  box.search = (text) => {
    wanted = text.trim().toLowerCase();
    draw();
  };
  return box;
}

function searchBox(label, oninput) {
  const attributes = { type: "search", placeholder: "Search", "aria-label": label };
  return el("input", { ...attributes, oninput: (event) => oninput(event.target.value) });
}

