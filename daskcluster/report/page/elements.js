"use strict";
// The data, and ways to build elements. Users' text only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { clusters } = data;
const colourOf = (cluster) => data.map.colours[cluster] ?? "#444c58";
const labelOf = (cluster) => `${clusters[cluster].id} ${clusters[cluster].name}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function filled(element, { style, ...attributes }, children) {
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function svgText(x, y, anchor, content, more = {}) {
  const placed = { x, y, "text-anchor": anchor, "dominant-baseline": "central" };
  return svg("text", { ...placed, ...more }, String(content));
}

function svgLine(x1, y1, x2, y2, kind) {
  return svg("line", { x1, y1, x2, y2, class: kind });
}

// Corners of equal area about a point, for a radius of 1.
const CORNERS = {
  circle: Array.from({ length: 24 }, (_, at) => [Math.cos, Math.sin].map((of) => of((at * Math.PI) / 12))),
  square: [[-0.88, -0.88], [0.88, -0.88], [0.88, 0.88], [-0.88, 0.88]],
  triangle: [[0, -1.4], [1.3, 0.9], [-1.3, 0.9]],
  diamond: [[0, -1.3], [1.2, 0], [0, 1.3], [-1.2, 0]],
};
const cornersOf = (cluster) => CORNERS[data.map.shapes[cluster]];

/** Return a cluster's marker as on the map. */
function marker(cluster) {
  const paint = { fill: colourOf(cluster), stroke: "#0004", "stroke-width": 0.12 };
  const shape = svg("polygon", { points: cornersOf(cluster).join(" "), ...paint });
  return svg("svg", { viewBox: "-1.4 -1.4 2.8 2.8", width: 18, height: 18 }, shape);
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
const widthOf = (text) => ruler.measureText(text).width;

/** Cut text to a width in pixels. */
function fitted(text, width) {
  if (widthOf(text) <= width) return text;
  const letters = [...text].slice(0, width / 3);
  while (letters.length && widthOf(`${letters.join("")}…`) > width) letters.pop();
  return `${letters.join("").replace(/[ ,;]+$/, "")}…`;
}

/** Return the function that takes one span onto another. */
function scale([low, high], [from, to]) {
  return (value) => from + ((value - low) / (high - low || 1)) * (to - from);
}

/** Return about `count` round values in a span, each with its label. */
function ticks([low, high], count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.85);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 50);
  if (length < 3 && high > low && rough > leastStep) return ticks([low, high], count * 1.5, leastStep);
  const reach = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.min(Math.max(Math.ceil(Math.log10(reach / step)) + 1, 1), 15);
  const notation = reach > 1e12 || reach < 1e-4 ? "scientific" : reach > 2e5 ? "compact" : "standard";
  const format = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits });
  return Array.from({ length }, (_, at) => (first + at) * step + 0).map((value) => [
    value,
    value ? format.format(value) : "0",
  ]);
}

/** Return scales, and the rules and labels, of two axes that fill a box. A null span has none. */
function axes({ width, height, spans, names, left, leastStep }) {
  const yTicks = spans[1] ? ticks(spans[1], Math.max(height / 70, 4)) : [];
  left ??= 28 + Math.max(0, ...yTicks.map(([, label]) => widthOf(label)));
  const box = { left, right: width - 14, top: 18, bottom: height - 38 };
  const x = scale(spans[0], [box.left, box.right]);
  const y = scale(spans[1] ?? [0, 1], [box.bottom, box.top]);
  const xTicks = names[0] ? ticks(spans[0], Math.max((width - left) / 80, 2.5), leastStep) : [];
  const middle = (box.top + box.bottom) / 2;
  const crowded = sum(xTicks.map(([, label]) => widthOf(label) + 6)) > box.right - left;
  const marks = [
    ...xTicks.flatMap(([value, label], at) => [
      svgLine(x(value), box.top, x(value), box.bottom, "rule"),
      svgText(x(value), box.bottom + 12, "middle", crowded && at % 2 ? "" : label),
    ]),
    ...yTicks.flatMap(([value, label]) => [
      svgLine(box.left, y(value), box.right, y(value), "rule"),
      svgText(box.left - 6, y(value), "end", label),
    ]),
    svgText((box.left + box.right) / 2, height - 8, "middle", fitted(names[0], width - left)),
    svgText(-middle, 8, "middle", fitted(names[1], height - 56), { transform: "rotate(-90)" }),
  ];
  return { x, y, box, marks };
}

/** Draw now, and again whenever the element's size changes. */
function whenSized(element, draw) {
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(element);
}

function showTip(event, title, words) {
  const tip = byId("tip");
  tip.replaceChildren(html("strong", {}, title), words);
  tip.hidden = false;
  tip.style.left = "0";
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.top = `${event.clientY + (fitsBelow ? 18 : -tip.offsetHeight - 10)}px`;
  tip.style.left = `${Math.min(event.clientX + 12, room)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/** Return the attributes that give an element a tooltip. */
function tipped(title, words) {
  const show = (event) => showTip(event, title, words);
  return { onpointermove: show, onclick: show, onpointerleave: hideTip };
}
