// Speed against one cost, for every design that is shown.

const AXES = {
  kl: { name: "KL", title: "KL from the float model, in nats (less is better)", format: number },
  weight_error: { name: "error", title: "the format's squared error on a Gaussian", format: number },
  memory_bytes: { name: "memory", title: "memory for weights, cache and working space", format: size },
  luts: { name: "area", title: "LUTs (FPGAs only)", format: number },
};
const PICKING_PIXELS = 18;

// Gives a function that marks the chosen design.
function drawPareto(report, shown, key, choose) {
  const holder = byId("pareto");
  const points = shown.filter((point) => point[key] > 0);
  byId("pareto-basis").textContent = paretoBasis(report, points, key);
  if (!points.length) {
    holder.replaceChildren(html("p", {}, "No design to plot. Try another board, axis or selection."));
    return () => {};
  }
  const single = report.points.length === 1;
  const height = single ? 240 : holder.clientWidth < 600 ? 360 : 520;
  const costs = points.map((point) => point[key]);
  const plot = chart(
    holder,
    height,
    { ...AXES[key], values: single && key === "kl" ? klRange(report, points[0]) : costs },
    { title: report.unit, format: large, values: points.map((point) => point.tokens_per_second) },
  );
  const { root, x, y } = plot;
  const spots = new Map(points.map((point) => [point, [x(point[key]), y(point.tokens_per_second)]]));
  const at = (point) => spots.get(point).map((pixels) => pixels.toFixed(1)).join(" ");

  drawLimits(plot, key === "kl" && report.max_kl, report.min_tokens_per_second);
  // One path for many dots keeps thousands of them quick.
  const dots = (own, stroke, width, opacity) =>
    svg("path", { class: "dots", d: own.map((p) => `M${at(p)}h0`).join(""), stroke, "stroke-width": width, opacity });
  for (const target of new Set(points.map((point) => point.target))) {
    const own = points.filter((point) => point.target === target);
    const stroke = own[0].colour;
    const steps = fastestForCost(own, key).map((p, n) => (n ? `H${spots.get(p)[0]}V${spots.get(p)[1]}` : `M${at(p)}`));
    root.append(
      dots(own.filter((p) => !p.fits), "#8b93a3", 3, 0.4),
      dots(own.filter((p) => p.fits && !p.on_front), stroke, 4, 0.25),
      svg("path", { class: "steps", d: steps.join(""), stroke, "stroke-width": 1.25 }),
      dots(own.filter((p) => p.on_front), stroke, 5.5, 0.8),
    );
  }
  const label = labeller(plot);
  for (const point of points.filter((each) => each.best || single)) {
    root.append(svg("path", { class: "marker", d: `M${at(point)}m0 -8l8 8l-8 8l-8 -8z`, fill: point.colour }));
    label(point.target, ...spots.get(point), point.colour);
  }

  const nearest = (event) => {
    const box = root.getBoundingClientRect();
    let [found, least] = [null, PICKING_PIXELS];
    for (const [point, [a, b]] of spots) {
      // Where dots overlap, the one that is drawn on top wins.
      const distance = Math.hypot(box.left + a - event.clientX, box.top + b - event.clientY) - 5 * point.best - point.on_front;
      if (distance < least) [found, least] = [point, distance];
    }
    return found;
  };
  const tip = (p) =>
    `${p.target}: ${formatsOf(p)}\n${engineOf(p)}\n` +
    `${number(p.tokens_per_second)} ${report.unit}, ${AXES[key].name} ${AXES[key].format(p[key])}`;
  root.onpointermove = (event) => {
    const point = event.pointerType === "mouse" && nearest(event);
    showTip(event, point ? tip(point) : null);
  };
  root.onpointerleave = (event) => showTip(event, null);
  root.onclick = (event) => {
    const point = nearest(event);
    if (point) choose(point);
  };

  const mark = root.appendChild(svg("g", { id: "mark" }));
  return (point) => {
    mark.replaceChildren();
    if (!spots.has(point)) return;
    const [cx, cy] = spots.get(point);
    mark.append(svg("circle", { class: "ring", cx, cy, r: 10 }));
    if (key === "kl" && point.kl_basis === "estimated") {
      const [from, to] = klRange(report, point).map((kl) => Math.min(Math.max(x(kl), plot.left), plot.right));
      mark.append(svg("path", { class: "ring", d: `M${from} ${cy - 4}v8m0 -4H${cx - 10}M${cx + 10} ${cy}H${to}m0 -4v8` }));
    }
  };
}

const klRange = (report, point) => [point.kl / report.off_by, point.kl * report.off_by];

function fastestForCost(points, key) {
  const rising = points.filter((point) => point.fits);
  rising.sort((a, b) => a[key] - b[key] || b.tokens_per_second - a.tokens_per_second);
  let fastest = 0;
  return rising.filter((point) => point.tokens_per_second > fastest && (fastest = point.tokens_per_second));
}

function drawLimits({ root, x, y, left, right, top, bottom }, mostCost, leastSpeed) {
  if (mostCost > x.least && mostCost < x.most) {
    root.append(svg("line", { class: "limit", x1: x(mostCost), x2: x(mostCost), y1: top, y2: bottom }));
  }
  if (leastSpeed > y.least && leastSpeed < y.most) {
    root.append(svg("line", { class: "limit", x1: left, x2: right, y1: y(leastSpeed), y2: y(leastSpeed) }));
  }
}

function paretoBasis(report, points, key) {
  const bases = (name) => [...new Set(points.map((point) => point[name]))].join(", ");
  const cost = { kl: bases("kl_basis"), luts: bases("area_basis") }[key] ?? "calculated";
  const marks =
    report.points.length > 1
      ? "Strong dots are a board's Pareto front of quality, speed, memory and area, and a diamond is its best choice. "
      : "";
  const whisker = key === "kl" && cost.includes("estimated") ? " The whisker shows how far off an estimated KL can be." : "";
  return points.length ? `${marks}Basis of speed: ${bases("basis")}; of ${AXES[key].name}: ${cost}.${whisker}` : "";
}
