// The chosen design: its figures, its roofline, its time by layer and its memory map.

const formatsOf = (point) =>
  point.head_format ? `${point.format}, ${point.head_format} head, ${point.cache} cache` : point.format;

const engineOf = (point) =>
  point.lanes === null
    ? `${point.threads} thread${point.threads > 1 ? "s" : ""}`
    : `${number(point.lanes)} lanes${point.on_chip ? ", on chip" : ""}`;

const klText = (point) => (point.kl_basis === "measured" ? number(point.kl) : `~${rough(point.kl)}`);

function drawDesign(report, point) {
  const reason = report.choices.find((choice) => report.points[choice.point] === point)?.reason;
  byId("design-title").replaceChildren(swatch(point.colour), `${point.target}: ${formatsOf(point)}`);
  byId("design-text").textContent = `${point.design}${point.on_chip ? "; weights on chip" : ""}. ${reason ?? ""}`;
  byId("figures").replaceChildren(
    ...figuresOf(report, point).map(([name, value, basis]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, value, html("small", {}, basis))),
    ),
  );
  byId("problem").textContent = point.fits ? "" : `Does not fit: ${point.problem}`;
  byId("commands").textContent = point.commands.join("\n");
  drawRoofline(point);
  drawLayers(report, point);
  drawMemories(point);
}

function figuresOf(report, point) {
  const range = point.kl_basis === "estimated" ? `: ${klRange(report, point).map(rough).join(" to ")}` : "";
  const figures = [
    [report.unit, number(point.tokens_per_second), `estimated; ${point.basis}`],
    point.kl === null
      ? ["squared error", number(point.weight_error), "calculated, on a Gaussian"]
      : ["KL", klText(point), point.kl_basis + range],
    ["memory", size(point.memory_bytes), "counted"],
  ];
  if (point.luts !== null) {
    const rest = `${number(point.flip_flops)} flip-flops, ${point.dsps} DSPs, ${point.block_rams} block RAMs`;
    figures.push(["LUTs", number(point.luts), `${point.area_basis}; ${rest}`]);
  }
  const waits = new Map(point.waits);
  const share = waits.get(point.bottleneck) * point.tokens_per_second;
  return [...figures, ["bottleneck", point.bottleneck, `${percent(share)} of the time`]];
}

function drawRoofline(point) {
  const spots = point.parts
    .filter(([, macs]) => macs)
    .map(([kind, macs, bytes, seconds]) => ({ kind, intensity: macs / bytes, rate: macs / seconds }));
  const whole = { kind: "all", intensity: point.macs / point.bytes, rate: point.macs * point.tokens_per_second };
  const roof = (intensity) => Math.min(point.roof_macs, (point.roof_bytes ?? Infinity) * intensity);
  const ridge = point.roof_bytes ? point.roof_macs / point.roof_bytes : whole.intensity;
  const across = [ridge / 2, ridge * 2, ...spots.flatMap((spot) => [spot.intensity / 1.5, spot.intensity * 1.5])];
  const plot = chart(
    byId("roofline"),
    280,
    { title: "MACs for a byte of weights", format: number, values: across },
    { title: "MACs a second", format: large, values: [...across.map(roof), point.roof_macs * 1.3, whole.rate, ...spots.map((s) => s.rate)] },
  );
  const { root, x, y } = plot;
  const start = Math.max(x.least, point.roof_bytes ? y.least / point.roof_bytes : 0);
  const corners = [start, ridge, x.most].map((intensity) => `${x(intensity)} ${y(roof(intensity))}`);
  root.append(svg("path", { class: "roof", d: `M${corners.join("L")}` }));
  for (const spot of [...spots, whole]) {
    const title = svg("title", {}, `${spot.kind}: ${large(spot.rate)} MACs a second`);
    const look = spot === whole ? { r: 6, fill: "var(--ink)" } : { r: 5, fill: point.colour };
    root.append(svg("circle", { class: "marker", cx: x(spot.intensity), cy: y(spot.rate), ...look }, title));
  }
  const label = labeller(plot);
  const blocks = spots.filter((spot) => spot.kind !== "head").reduce((a, b) => (a.rate > b.rate ? a : b));
  const names = point.context
    ? [["whole token", whole], ["blocks", blocks], ["head", spots.find((spot) => spot.kind === "head")]]
    : [["all the work", whole], ["products", blocks]];
  for (const [name, spot] of names) {
    label(name, x(spot.intensity), y(spot.rate), spot === whole ? "var(--ink)" : point.colour);
  }
  const memory = point.roof_bytes ? ` and ${size(point.roof_bytes)}/s` : "; the weights lie in fast memory";
  const above = spots.some((spot) => spot.rate > 1.01 * roof(spot.intensity));
  const mean = above ? " The latter is a mean over several memories, which a layer in a fast one beats." : "";
  byId("roofline-basis").textContent =
    `The roof is ${large(point.roof_macs)} MACs/s${memory}, from the target's rates.${mean} Basis of the dots: ${point.basis}.`;
}

const bar = (share, background) => html("i", { style: { width: `${100 * share}%`, background } });

function drawLayers(report, point) {
  const longest = Math.max(...point.parts.map(([, , , seconds]) => seconds));
  const colour = (wait) => colourOf(report.waits.indexOf(wait));
  const rows = point.parts.map(([kind, , , seconds, wait]) =>
    html(
      "div",
      { class: "layer", title: `mostly ${wait}` },
      html("span", {}, kind),
      html("div", { class: "track" }, bar(seconds / longest, colour(wait))),
      html("span", {}, duration(seconds)),
    ),
  );
  const shares = point.waits.map(([wait, seconds]) => [wait, seconds * point.tokens_per_second]);
  byId("layers").replaceChildren(
    ...rows,
    html("div", { class: "track waits" }, ...shares.map(([wait, share]) => bar(share, colour(wait)))),
    ...shares.map(([wait, share]) => html("span", { class: "key" }, swatch(colour(wait)), `${wait} ${percent(share)}`)),
  );
  byId("layers-basis").textContent =
    `${duration(1 / point.tokens_per_second)} in all, coloured by what is waited for most. Basis: ${point.basis}.`;
}

function drawMemories(point) {
  const rows = point.memories.filter(([, needed]) => needed);
  const kinds = [...new Set(rows.flatMap(([, , , contents]) => contents.map(([kind]) => kind)))];
  const colour = (kind) => colourOf(kinds.indexOf(kind));
  byId("memories").replaceChildren(
    ...rows.map(([name, needed, available, contents]) =>
      html(
        "div",
        { class: needed > available ? "memory over" : "memory" },
        html("div", {}, html("b", {}, name), html("span", {}, `${size(needed)} of ${size(available)}`)),
        html("div", { class: "track filling" }, bar(Math.min(1, needed / available), "")),
        html("div", { class: "track" }, ...contents.map(([kind, bytes]) => bar(bytes / needed, colour(kind)))),
        ...contents.map(([kind, bytes]) => html("span", { class: "key" }, swatch(colour(kind)), `${kind} ${size(bytes)}`)),
      ),
    ),
  );
  const at = point.context ? `, at a context of ${number(point.context)} tokens` : "";
  byId("memories-basis").textContent =
    `The thin bar is how full a memory is, and the thick one what fills it. Basis: counted from the model's shapes, with padding${at}.`;
}
