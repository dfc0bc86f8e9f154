// Elements, numbers and logarithmic axes. Text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The page's policy allows no style attribute, but a script may set properties.
    if (name === "style") Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const swatch = (colour) => html("span", { class: "swatch", style: { background: colour } });

const COLOURS = ["#3b74e0", "#e8801f", "#1f9d68", "#d9453f", "#8e5bd6", "#1aa3b8", "#d6569f", "#a2862a", "#6f7d92"];
const colourOf = (number) => COLOURS[number % COLOURS.length];

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const wholeNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const number = (value) => (value >= 1000 ? wholeNumber : threeDigits).format(value);
const rough = (value) => number(Number(value.toPrecision(2)));
const percent = (share) => `${(100 * share).toFixed(share < 0.095 ? 1 : 0)}%`;

function inUnits(value, units) {
  const [factor, unit] = units.find(([least]) => value >= least * 0.9995) ?? units.at(-1);
  return `${number(value / factor)} ${unit}`.trim();
}

const size = (bytes) => inUnits(bytes, [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]);
const duration = (seconds) => inUnits(seconds, [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]);
const large = (value) => inUnits(value, [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]]);

// Maps the values, with a margin, onto the pixels from `start` to `end`.
function logScale(values, start, end, pixelsPerTick) {
  const logs = values.map(Math.log10);
  let [low, high] = [logs.reduce((a, b) => Math.min(a, b)), logs.reduce((a, b) => Math.max(a, b))];
  const margin = Math.max((high - low) * 0.06, 0.1 - (high - low) / 2);
  [low, high] = [low - margin, high + margin];
  const scale = (value) => start + ((Math.log10(value) - low) / (high - low)) * (end - start);
  const ticksOf = (multiples, stride = 1) => {
    const ticks = [];
    for (let power = Math.floor(low); power <= high; power += stride) {
      ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
    }
    return ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high);
  };
  const roomy = (ticks) =>
    ticks.every((tick, n) => !n || Math.abs(scale(tick) - scale(ticks[n - 1])) >= pixelsPerTick);
  const finest = [1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9];
  const tried = [[finest], [[1, 1.5, 2, 3, 4, 5, 7]], [[1, 2, 5]], [[1, 3]], [[1]], [[1], 2], [[1], 4]];
  const ticks = tried.map((each) => ticksOf(...each)).find(roomy) ?? [];
  return Object.assign(scale, { least: 10 ** low, most: 10 ** high, ticks });
}

// Empties `holder` and gives it a chart. An axis has `values`, a `title` and a `format`.
function chart(holder, height, across, up) {
  const width = holder.clientWidth;
  const [left, right, top, bottom] = [48, width - 8, 22, height - 38];
  const x = logScale(across.values, left, right, 46);
  const y = logScale(up.values, bottom, top, 24);
  const root = svg("svg", { width, height, role: "img", "aria-label": `${up.title} against ${across.title}` });
  for (const tick of x.ticks) {
    root.append(svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }));
    if (x(tick) < width - 20) {
      root.append(svg("text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" }, across.format(tick)));
    }
  }
  for (const tick of y.ticks) {
    root.append(
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.format(tick)),
    );
  }
  root.append(
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, across.title),
    svg("text", { x: 0, y: 11 }, up.title),
  );
  holder.replaceChildren(root);
  return { root, x, y, left, right, top, bottom };
}

// Puts a name beside a spot, on the first side where it covers no earlier one.
function labeller({ root, left, right, top, bottom }) {
  const taken = [];
  return (name, x, y, colour) => {
    const width = 6.6 * name.length;
    const sides = [[10, -9], [-10 - width, -9], [10, 17], [-10 - width, 17], [10, -22], [10, 30]];
    const free = ([a, b]) =>
      a >= left && a + width <= right && b >= top && b <= bottom &&
      taken.every(([c, d, other]) => Math.abs(b - d) > 12 || a > c + other || c > a + width);
    const spot = sides.map(([dx, dy]) => [x + dx, y + dy]).find(free);
    if (!spot) return;
    taken.push([...spot, width]);
    root.append(svg("text", { class: "name", x: spot[0], y: spot[1], style: { fill: colour } }, name));
  };
}

function showTip(event, text) {
  const tip = Object.assign(byId("tip"), { hidden: !text, textContent: text ?? "" });
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.min(event.clientX + 14, room)}px`;
  tip.style.top = `${event.clientY + 14}px`;
}
