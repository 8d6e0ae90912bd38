// Draws the charts whose data charts.py and pictures.py prepare.

const SERIES_COLOURS = ["#2467ad", "#c96a00"];
const brief = (value) => value.toLocaleString("en", { maximumSignificantDigits: 7 });

function figure(title, content, caption, kind = "") {
  const note = caption && html("figcaption", {}, caption);
  return html("figure", { class: `card ${kind}` }, html("h3", {}, title), content, note);
}

/** Return a picture that `draw(width)` fills, at its true size so that text stays legible. */
function drawing(title, height, draw) {
  const picture = svg("svg", { width: "100%", height, role: "img", "aria-label": title });
  const holder = html("div", {}, picture);
  whenSized(holder, () => picture.replaceChildren(...draw(holder.clientWidth).flat(Infinity)));
  return holder;
}

function lineChart(chart) {
  const series = Object.entries(chart.series);
  const values = series.flatMap(([, own]) => own).filter((value) => value !== null);
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
  // Differences at the level of rounding are drawn as none.
  const pad = (high - low > Math.abs(high) * 1e-5 ? (high - low) * 0.08 : Math.abs(high) * 0.05) || 1;
  const spans = [[chart.x[0] - 0.3, chart.x.at(-1) + 0.3], [low - pad, high + pad]];
  const height = 230;
  const picture = drawing(chart.title, height, (width) => {
    const { x, y, box, marks } = axes({ width, height, spans, names: chart.axes, leastStep: 1 });
    const lines = series.map(([name, own], number) => {
      const stroke = SERIES_COLOURS[number];
      const pairs = chart.x.map((at, index) => [at, own[index]]).filter(([, v]) => v !== null);
      const points = pairs.map(([at, value]) => [x(at), y(value)]).join(" ");
      const dashes = { "stroke-dasharray": number ? "6 3" : "none", "stroke-width": 2 };
      const dots = pairs.map(([at, value]) => {
        const tip = tipped(`${chart.axes[0]} ${at}`, `${name} ${brief(value)}`);
        const r = pairs.length > 40 ? 2 : 3.5;
        return svg("circle", { cx: x(at), cy: y(value), r, fill: stroke, ...tip });
      });
      return [svg("polyline", { points, stroke, fill: "none", ...dashes }), dots];
    });
    const flags = Object.entries(chart.marks).map(([name, at], number) => [
      svgLine(x(at), box.top, x(at), box.bottom, "mark"),
      svgText(x(at) + (number ? 5 : 0), 8 + 20 * number, number ? "start" : "middle", name, {
        class: "strong",
      }),
    ]);
    return [marks, flags, lines];
  });
  const key = series.map(([name], number) => [
    html("b", { style: { color: SERIES_COLOURS[number] } }, number ? " ╍╍ " : "━━ "),
    name,
  ]);
  return figure(chart.title, picture, series.length > 1 ? key : chart.caption);
}

function bars({ labels, values, notes }) {
  const [reach, signed] = [Math.max(...values.map(Math.abs)), Math.min(...values) < 0];
  const at = scale([signed ? -reach : 0, reach], [0, 100]);
  const rows = values.map((value, row) => {
    const style = { marginLeft: `${at(Math.min(value, 0))}%`, width: `${Math.abs(at(value) - at(0))}%` };
    return [
      html("span", {}, labels[row]),
      html("span", { class: signed ? "signed" : "" }, html("span", { class: value < 0 ? "fill against" : "fill", style })),
      html("span", { class: "aside" }, notes[row]),
    ];
  });
  return html("div", { class: "bars" }, rows);
}

function gridChart(chart) {
  const roomy = chart.columns.length <= 8;
  const widest = chart.columns.length > 22 ? 0 : roomy ? 360 / Math.max(chart.columns.length, 3) : 19;
  const upright = chart.columns.some((name) => widthOf(name) > widest);
  const heads = chart.columns.map((name) =>
    html("th", { title: name }, html("span", { class: upright ? "upright" : "" }, name)),
  );
  const short = new Intl.NumberFormat("en", { notation: "compact" });
  const rows = chart.rows.map((name, row) => {
    const cells = chart.values[row].map((value, column) => {
      if (value === null) return html("td");
      const shade = chart.shades[row][column];
      const background = `rgb(23 82 145 / ${0.03 + 0.97 * shade})`;
      const style = { background, color: shade > 0.6 ? "white" : "" };
      const tip = tipped(`${name} and ${chart.columns[column]}`, brief(value));
      const written = roomy || (chart.counts && shade >= 0.05);
      return html("td", { style, ...tip }, written && value && short.format(value));
    });
    return html("tr", {}, html("th", { title: name }, name), cells);
  });
  const head = html("thead", {}, html("tr", {}, html("th"), heads));
  const table = html("table", { class: roomy ? "grid roomy" : "grid" }, head, html("tbody", {}, rows));
  const kind = chart.columns.length > 22 ? "across" : "";
  return figure(chart.title, html("div", { class: "scrolls" }, table), chart.caption, kind);
}

function anyChart(chart) {
  if (chart.form === "bars") return figure(chart.title, bars(chart));
  return chart.form === "line" ? lineChart(chart) : gridChart(chart);
}

function silhouetteChart({ mean, clusters: shown, heights, quantiles }) {
  const total = sum(heights);
  const height = 56 + Math.max(174, 21 * total);
  const span = [Math.min(0, ...quantiles.flat()), Math.max(0, ...quantiles.flat())];
  const picture = drawing("Silhouette", height, (width) => {
    const left = Math.min(width * 0.42, 12 + Math.max(...shown.map((one) => widthOf(labelOf(one)))));
    const { x, box, marks } = axes({ width, height, spans: [span], names: ["silhouette", ""], left });
    const y = scale([0, total], [box.top, box.bottom]);
    const bands = shown.map((cluster, band) => {
      const top = y(sum(heights.slice(0, band))) + 1;
      const bottom = y(sum(heights.slice(0, band + 1))) - 1;
      const level = scale([0, quantiles[band].length - 1], [top, bottom]);
      const edge = quantiles[band].map((value, at) => [x(value), level(at)]);
      const points = [[x(0), top], ...edge, [x(0), bottom]].join(" ");
      const tip = tipped(labelOf(cluster), `mean silhouette ${clusters[cluster].silhouette}`);
      const paint = { fill: colourOf(cluster), stroke: "#0003", "stroke-width": 0.5 };
      return [
        svg("polygon", { points, ...paint, ...tip }),
        svgText(0, (top + bottom) / 2, "start", fitted(labelOf(cluster), left)),
      ];
    });
    const flag = svgText(x(mean), 8, "middle", "mean", { class: "strong" });
    return [marks, bands, svgLine(x(mean), box.top, x(mean), box.bottom, "mark"), flag];
  });
  const some = shown.length < clusters.length ? ` These are the ${shown.length} largest.` : "";
  const caption = `Each cluster's rows, best placed first. Below 0, a row is nearer to another cluster.${some}`;
  return figure("Silhouette", picture, caption);
}

function dendrogramChart(tree) {
  const leaves = tree.leaf_clusters;
  const spans = [[-1, leaves.length], [0, Math.max(...tree.y.flat(), tree.cut ?? 0) || 1]];
  const height = 340;
  const picture = drawing("Dendrogram", height, (width) => {
    const { x, y, box, marks } = axes({ width, height, spans, names: ["", "merge distance"] });
    const links = tree.link_clusters.map((cluster, link) => {
      const points = tree.x[link].map((at, corner) => [x(at), y(tree.y[link][corner])]).join(" ");
      return svg("polyline", { points, fill: "none", stroke: colourOf(cluster), "stroke-width": 1.6 });
    });
    let taken = -Infinity;
    const feet = [...new Set(leaves)].filter((cluster) => cluster >= 0).map((cluster) => {
      const [from, to] = [x(leaves.indexOf(cluster) - 0.4), x(leaves.lastIndexOf(cluster) + 0.4)];
      const place = { x: from, y: box.bottom + 3, width: to - from, height: 9 };
      const tip = tipped(labelOf(cluster), clusters[cluster].count);
      const foot = svg("rect", { ...place, fill: colourOf(cluster), ...tip });
      const name = to - from > 70 ? fitted(labelOf(cluster), to - from) : `${clusters[cluster].id}`;
      if ((from + to - widthOf(name)) / 2 < taken) return [foot];
      taken = (from + to + widthOf(name)) / 2 + 3;
      return [foot, svgText((from + to) / 2, box.bottom + 24, "middle", name)];
    });
    const cut = tree.cut === null ? [] : [
      svgLine(box.left, y(tree.cut), box.right, y(tree.cut), "mark"),
      svgText(box.right, y(tree.cut) - 9, "end", "cut", { class: "strong" }),
    ];
    return [marks, links, feet, cut];
  });
  const caption = `The top ${leaves.length} branches of a tree with ${brief(tree.leaves)} leaves.`;
  return figure("Dendrogram", picture, caption);
}
