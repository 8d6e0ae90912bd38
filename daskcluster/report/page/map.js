// The map: rows on a canvas, with axes and names in an SVG above it.

const INK = "#1c2430";
const MOST_NAMES = 60;
const REACH = 14; // Pixels within which the pointer finds a row.

class ClusterMap {
  /** `onOpen(cluster)` is called when a cluster is clicked. */
  constructor(holder, onOpen) {
    Object.assign(this, { holder, zoom: 1, middle: [0.5, 0.5], lit: null, names: [] });
    [this.canvas, this.overlay] = holder.children;
    this.regions = data.map.regions && regionImage(data.map.regions);
    this.bySize = [...clusters.keys()].sort((a, b) => clusters[b].size - clusters[a].size);
    whenSized(holder, () => this.draw());
    holder.addEventListener("pointerdown", (event) => {
      this.drag = { x: event.clientX, y: event.clientY, middle: this.middle };
      this.dragged = false;
    });
    holder.addEventListener("pointermove", (event) => {
      if (event.buttons && this.drag && this.zoom > 1) this.pan(event);
      else this.hover(event);
    });
    holder.addEventListener("pointerleave", hideTip);
    holder.addEventListener("click", (event) => {
      const found = !this.dragged && this.under(event);
      if (found) onOpen(found.cluster);
    });
  }

  /** Fade all but these clusters; with null, none. */
  light(lit) {
    this.lit = lit && new Set(lit);
    this.draw();
  }

  /** Zoom about the one lit cluster, if there is one. */
  zoomBy(factor) {
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), 64);
    this.holder.classList.toggle("zoomed", this.zoom > 1);
    const [only] = this.lit?.size === 1 ? this.lit : [];
    const share = (axis, at) => scale(data.map.extent[at], [0, 1])(data.map.centres[axis][only]);
    this.moveTo(only === undefined ? this.middle : ["x", "y"].map(share));
  }

  pan(event) {
    const { x, y, middle } = this.drag;
    const [across, down] = [event.clientX - x, event.clientY - y];
    this.dragged ||= Math.hypot(across, down) > 4;
    hideTip();
    this.moveTo([
      middle[0] - across / this.holder.clientWidth / this.zoom,
      middle[1] + down / this.holder.clientHeight / this.zoom,
    ]);
  }

  moveTo(middle) {
    const half = 0.5 / this.zoom;
    this.middle = middle.map((share) => Math.min(Math.max(share, half), 1 - half));
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.holder;
    const spans = data.map.extent.map((span, axis) =>
      [-0.5, 0.5].map((side) => scale([0, 1], span)(this.middle[axis] + side / this.zoom)),
    );
    const frame = data.map.axes
      ? axes({ width, height, spans, names: data.map.axes })
      : bareFrame(width, height, spans);
    const onScreen = ({ x, y }) => x.map((value, at) => [frame.x(value), frame.y(y[at])]);
    this.points = onScreen(data.map.points);
    this.centres = onScreen(data.map.centres);
    this.radii = this.radiiOfCentres(width * height);
    this.box = frame.box;
    this.paint(frame, width, height);
    const labels = frame.marks.filter((mark) => mark.tagName === "text");
    this.overlay.replaceChildren(...labels, ...this.placeNames());
  }

  paint({ x, y, box }, width, height) {
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.rect(box.left, box.top, box.right - box.left, box.bottom - box.top);
    pen.strokeStyle = "#c9d0da";
    if (data.map.axes) pen.stroke();
    pen.clip();
    if (this.regions) {
      const [[left, right], [bottom, top]] = data.map.extent;
      pen.globalAlpha = 0.16;
      pen.drawImage(this.regions, x(left), y(top), x(right) - x(left), y(bottom) - y(top));
    }
    const dot = ([across, down], radius, cluster, alpha) => {
      pen.globalAlpha = this.isLit(cluster) ? alpha : 0.13;
      pen.fillStyle = colourOf(cluster);
      pen.beginPath();
      for (const [u, v] of cornersOf(cluster)) pen.lineTo(across + radius * u, down + radius * v);
      pen.closePath();
      pen.fill();
    };
    const room = Math.sqrt((width * height * this.zoom) / this.points.length);
    const radius = Math.min(Math.max(room / 5, 1.5), 4.5);
    this.points.forEach((place, row) => dot(place, radius, data.map.points.cluster[row], 0.75));
    // A white ring under the dark one parts a centre from its rows.
    const rings = clusters.length > MOST_NAMES ? [[INK, 0.5]] : [["white", 6], [INK, 1.6]];
    for (const cluster of this.bySize) {
      for (const [strokeStyle, lineWidth] of rings) {
        dot(this.centres[cluster], this.radii[cluster], cluster, 1);
        Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "round" }).stroke();
      }
    }
  }

  /** Without rows, a centre's area shows its cluster's size. */
  radiiOfCentres(area) {
    const room = Math.sqrt((area * this.zoom) / clusters.length);
    const largest = clusters[this.bySize[0]].size || 1;
    if (this.points.length) return clusters.map(() => Math.min(room / 7, 7, 4 + room / 50));
    return clusters.map(({ size }) => 2 + Math.min(room / 5, 34) * Math.sqrt(size / largest));
  }

  isLit(cluster) {
    return !this.lit || this.lit.has(cluster);
  }

  /** Name the largest clusters in view, as fully as there is room for. */
  placeNames() {
    const { left, right, top, bottom } = this.box;
    const inView = ([x, y]) => x >= left && x <= right && y >= top && y <= bottom;
    const named = this.bySize.filter((at) => this.isLit(at) && inView(this.centres[at]));
    const room = Math.sqrt(((right - left) * (bottom - top)) / Math.min(named.length, MOST_NAMES));
    const centres = named.length > MOST_NAMES ? [] : named.map((at) => this.centres[at]);
    const isFree = (x, y, half) =>
      centres.every((centre) => Math.abs(centre[0] - x) > half + 4 || Math.abs(centre[1] - y) > 11) &&
      this.names.every((name) => Math.abs(name.x - x) > name.half + half || Math.abs(name.y - y) > 15);
    this.names = [];
    for (const cluster of named.slice(0, MOST_NAMES)) {
      const texts = [1.15, 0.8, 0.5].map((part) => shortLabel(cluster, Math.min(room * part, 260)));
      if (named.length <= MOST_NAMES) texts.push(`${clusters[cluster].id}`);
      const clearance = 10 + 1.3 * this.radii[cluster];
      const choices = texts.flatMap((text) => {
        const half = widthOf(text) / 2 + 3;
        const x = Math.min(Math.max(this.centres[cluster][0], left + half), right - half);
        const heights = [-1, 1].map((side) => this.centres[cluster][1] + side * clearance);
        return heights.map((y) => ({ cluster, text, half, x, y }));
      });
      const choice = choices.find(({ x, y, half }) => y > 6 && y < bottom && isFree(x, y, half));
      if (choice) this.names.push(choice);
    }
    return this.names.flatMap(({ x, y, text, half }) => [
      svg("rect", { x: x - half, y: y - 7.5, width: 2 * half, height: 15, rx: 4, class: "plate" }),
      svgText(x, y, "middle", text, { class: "name" }),
    ]);
  }

  /** Return the cluster at the pointer and, if it is on one, the row. */
  under(event) {
    const frame = this.holder.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
    const nearest = (places, reach) => {
      const gaps = places.map((place) => Math.hypot(place[0] - x, place[1] - y));
      const least = Math.min(reach, ...gaps);
      return gaps.indexOf(least);
    };
    const name = this.names.find((one) => Math.abs(one.x - x) < one.half && Math.abs(one.y - y) < 7);
    const centre = name?.cluster ?? nearest(this.centres, this.points.length ? 3 : 3 * REACH);
    if (centre >= 0) return { cluster: centre };
    const row = nearest(this.points, REACH);
    return row >= 0 && { cluster: data.map.points.cluster[row], row };
  }

  hover(event) {
    const found = this.under(event);
    this.holder.classList.toggle("pointing", Boolean(found));
    if (!found) return hideTip();
    const { row, text } = data.map.points;
    const { count, share } = clusters[found.cluster];
    const quoted = text && found.row !== undefined;
    const words = quoted ? `Row ${row[found.row]}: ${text[found.row]}` : `${count}, ${share}`;
    showTip(event, labelOf(found.cluster), words);
  }
}

/** Drop a name's last parts before cutting into a word. */
function shortLabel(cluster, width) {
  const parts = labelOf(cluster).split(/(?=[,;] | \()/);
  while (parts.length > 1 && widthOf(parts.join("")) > width) parts.pop();
  return fitted(parts.join(""), Math.max(width, 90));
}

function bareFrame(width, height, spans) {
  const box = { left: 0, right: width, top: 0, bottom: height };
  return { x: scale(spans[0], [0, width]), y: scale(spans[1], [height, 0]), box, marks: [] };
}

/** Paint runs of cells, which go row by row from the bottom. */
function regionImage({ cells: [width, height], cluster, length }) {
  const image = html("canvas", { width, height });
  const pen = image.getContext("2d");
  let start = 0;
  length.forEach((cells, run) => {
    pen.fillStyle = cluster[run] < 0 ? "black" : colourOf(cluster[run]);
    for (let row = Math.floor(start / width); row * width < start + cells; row += 1) {
      pen.fillRect(start - row * width, height - 1 - row, cells, 1);
    }
    start += cells;
  });
  return image;
}
