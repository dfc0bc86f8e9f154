// Reads the data, and joins the views.

function readReport() {
  const data = JSON.parse(byId("data").textContent);
  const value = (place) => (Array.isArray(place) ? place.map(value) : data.values[place]);
  const points = data.points.map((row) => Object.fromEntries(data.columns.map((name, n) => [name, value(row[n])])));
  const targets = [...new Set([...data.choices, ...points].map((each) => each.target))];
  for (const each of [...data.choices, ...points]) each.colour = colourOf(targets.indexOf(each.target));
  const waits = [...new Set(points.flatMap((point) => point.waits.map(([name]) => name)))];
  return { ...data, points, targets, waits, unit: data.context ? "tokens/s" : "products/s" };
}

function drawHeader(report) {
  const count = (key) => report.points.filter((point) => point[key]).length.toLocaleString("en");
  const sentences = [
    report.points.length > 1
      ? `${count("target")} designs, of which ${count("fits")} fit and ${count("on_front")} are on a board's Pareto front.`
      : "One design.",
    report.context && `Speeds are for the last token of a context of ${number(report.context)}.`,
    report.min_tokens_per_second && `At least ${number(report.min_tokens_per_second)} ${report.unit}.`,
    report.max_kl && `A KL of at most ${number(report.max_kl)}.`,
    "No figure was measured on a board.",
  ];
  document.title = `${report.model}: piq-hw report`;
  byId("model").textContent = report.model;
  byId("summary").textContent = sentences.filter(Boolean).join(" ");
  byId("notes").append(...[...report.notes, ...report.failures].map((note) => html("li", {}, note)));
  for (const [name, meaning] of Object.entries(report.bases)) {
    byId("bases").append(html("dt", {}, name), html("dd", {}, meaning));
  }
}

// Gives each best design's button.
function drawChoices(report, choose) {
  const speed = (choice) => report.points[choice.point]?.tokens_per_second ?? 0;
  const buttons = new Map();
  for (const choice of [...report.choices].sort((a, b) => speed(b) - speed(a))) {
    const point = report.points[choice.point];
    const name = html("b", {}, swatch(choice.colour), choice.target);
    if (!point) {
      byId("choices").append(html("div", { class: "choice none" }, name, html("small", {}, choice.reason)));
      continue;
    }
    const quality = point.kl === null ? "" : `; KL ${klText(point)}`;
    const rate = html("span", {}, `${number(point.tokens_per_second)} ${report.unit}`);
    const button = html("button", { class: "choice" }, name, rate, html("small", {}, formatsOf(point) + quality));
    button.onclick = () => choose(point);
    buttons.set(point, byId("choices").appendChild(button));
  }
  return buttons;
}

function start() {
  const report = readReport();
  const [axis, board, show] = ["axis", "board", "show"].map(byId);
  let chosen, shown, markInPlot;

  function choose(point) {
    chosen = point;
    drawDesign(report, point);
    markInPlot(point);
    table.mark(point);
    for (const [best, button] of buttons) button.classList.toggle("chosen", best === point);
  }

  function drawPlots() {
    markInPlot = drawPareto(report, shown, axis.value, choose);
    choose(chosen);
  }

  function filter() {
    const target = report.targets[board.selectedIndex - 1];
    const own = report.points.filter((point) => target === undefined || point.target === target);
    shown = own.filter((point) => show.value === "all" || point[show.value]);
    if (!own.includes(chosen)) chosen = [...buttons.keys(), ...shown, ...own].find((p) => own.includes(p)) ?? chosen;
    byId("count").textContent = `${number(shown.length)} of ${number(report.points.length)}`;
    table.show(shown);
    drawPlots();
  }

  document.body.classList.toggle("one", !report.choices.length);
  drawHeader(report);
  const buttons = drawChoices(report, choose);
  const table = new DesignTable(report, choose);
  for (const key of [report.context ? "kl" : "weight_error", "memory_bytes", "luts"]) {
    if (report.points.some((point) => point[key])) axis.append(new Option(AXES[key].name, key));
  }
  board.append(...["all", ...report.targets].map((name) => new Option(name)));
  if (!report.points.some((point) => point.fits)) show.value = "all";
  axis.onchange = drawPlots;
  show.onchange = filter;
  board.onchange = () => {
    const target = report.targets[board.selectedIndex - 1];
    if (target !== undefined && !report.points.some((p) => p.target === target && p.fits)) show.value = "all";
    filter();
  };
  filter();
  addEventListener("resize", drawPlots);
}

start();
