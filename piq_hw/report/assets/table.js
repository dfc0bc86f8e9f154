// The sortable table. It gets more rows as it is scrolled.

const ROWS_AT_A_TIME = 100;
const STATUSES = ["best", "front", "fits", "does not fit"];
const statusOf = (point) => [point.best, point.on_front, point.fits, true].indexOf(true);

// A column sorts by `value`, and shows `text` of it. Those with `text` hold numbers.
function columnsOf(report) {
  const of = (name, key, text) => ({ name, value: (point) => point[key], text });
  const all = [
    { ...of("board", "target"), cell: (point) => [swatch(point.colour), point.target] },
    { name: "status", value: statusOf, cell: (point) => [STATUSES[statusOf(point)]] },
    of("format", "format"),
    of("head", "head_format"),
    of("cache", "cache"),
    { name: "engine", value: (point) => point.lanes ?? point.threads, cell: (point) => [engineOf(point)] },
    { ...of(report.unit, "tokens_per_second", number), falling: true },
    of("speed's basis", "basis"),
    report.context ? of("KL", "kl", number) : of("squared error", "weight_error", number),
    of("KL's basis", "kl_basis"),
    of("memory", "memory_bytes", size),
    of("LUTs", "luts", number),
    of("area's basis", "area_basis"),
    of("bottleneck", "bottleneck"),
  ];
  return all.filter((column) => report.points.some((point) => column.value(point) !== null));
}

class DesignTable {
  constructor(report, choose) {
    this.choose = choose;
    this.columns = columnsOf(report);
    this.body = byId("table").tBodies[0];
    this.sorting = { column: this.columns[1], sign: 1 };
    for (const column of this.columns) {
      const button = html("button", {}, column.name);
      button.onclick = () => this.sortBy(column);
      column.heading = html("th", { scope: "col", class: column.text ? "number" : "" }, button);
    }
    byId("table").tHead.rows[0].append(...this.columns.map((column) => column.heading));
    const scroller = byId("scroller");
    scroller.onscroll = () => {
      if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) this.addRows();
    };
  }

  sortBy(column) {
    const first = column.falling ? -1 : 1;
    this.sorting = { column, sign: column === this.sorting.column ? -this.sorting.sign : first };
    this.show(this.points);
  }

  show(points) {
    const { column, sign } = this.sorting;
    const order = (a, b) => (a === null) - (b === null) || sign * ((a > b) - (a < b));
    this.points = [...points].sort(
      (a, b) => order(column.value(a), column.value(b)) || b.tokens_per_second - a.tokens_per_second,
    );
    for (const each of this.columns) each.heading.removeAttribute("aria-sort");
    column.heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    this.body.replaceChildren();
    byId("scroller").scrollTop = 0;
    this.addRows();
  }

  addRows() {
    const start = this.body.rows.length;
    this.body.append(...this.points.slice(start, start + ROWS_AT_A_TIME).map((point) => this.row(point)));
    this.mark(this.chosen);
  }

  row(point) {
    const cells = this.columns.map(({ value, text, cell }) => {
      const content = cell?.(point) ?? [value(point) === null ? "" : (text ?? String)(value(point))];
      return html("td", text ? { class: "number" } : {}, ...content);
    });
    const row = html("tr", { tabindex: 0, class: point.fits ? "" : "unfit" }, ...cells);
    row.onclick = () => this.choose(point);
    row.onkeydown = (event) => event.key === "Enter" && this.choose(point);
    return row;
  }

  mark(point) {
    this.chosen = point;
    [...this.body.rows].forEach((row, n) => row.classList.toggle("chosen", this.points[n] === point));
  }
}
