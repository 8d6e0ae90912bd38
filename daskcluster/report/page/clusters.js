// The panel beside the map: a searchable list of clusters, or one cluster in detail.

const FEW_CLUSTERS = 12; // So few leave room for a second line each.
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

class ClusterPanel {
  /** `onLight(clusters)` is called with the clusters in focus, or null for all. */
  constructor(onLight) {
    this.onLight = onLight;
    this.largest = Math.max(1, ...clusters.map(({ size }) => size));
    this.words = clusters.map(({ name, hex, bars: chart, facts }) => [
      name,
      ...(hex ? [hex] : []),
      ...(chart?.labels ?? []),
      ...facts.map(([, words]) => words),
    ]);
    this.keys = this.words.map((words) => words.map(folded));
    this.buttons = clusters.map((_, cluster) => this.button(cluster));
    byId("list").append(...this.buttons);
    byId("search").addEventListener("input", () => this.showList());
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.showList();
    });
    this.showList();
  }

  button(cluster) {
    const { id, name, hex, size, count, share, is_new: isNew } = clusters[cluster];
    const title = [name, hex && ` ${hex}`, isNew && html("span", { class: "new" }, "new")];
    const further = clusters.length <= FEW_CLUSTERS && clusters[cluster].further;
    return html(
      "button",
      { class: "cluster", title: `${count}, ${share}`, onclick: () => this.open(cluster) },
      marker(cluster),
      html("span", { class: "id" }, `${id}`),
      html("span", {}, title, html("span", { class: "aside match" }),
        further && html("span", { class: "aside further" }, further)),
      html("span", { class: "size" }, hex ? share : size.toLocaleString("en")),
      html("span", { class: "fill", style: { width: `${(100 * size) / this.largest}%` } }),
    );
  }

  /** List the clusters that have the searched id, or every searched word. */
  showList() {
    const wanted = folded(byId("search").value).split(/[\s,]+/).filter(Boolean);
    const found = [];
    this.buttons.forEach((button, cluster) => {
      const hits = wanted.map((word) => this.keys[cluster].findIndex((key) => key.includes(word)));
      button.hidden = hits.includes(-1) && wanted.join() !== `${clusters[cluster].id}`;
      if (button.hidden) return;
      found.push(cluster);
      const beyondName = hits.filter((at) => at > 0).map((at) => this.words[cluster][at]);
      button.querySelector(".match").textContent = beyondName.map((word) => ` · ${word}`).join("");
    });
    const counts = `Found ${found.length} of ${clusters.length}.`;
    byId("found").textContent = wanted.length ? counts : "Click a cluster, here or on the map, to open it.";
    byId("listing").hidden = false;
    byId("detail").hidden = true;
    this.onLight(wanted.length ? found : null);
  }

  open(cluster) {
    const { id, name, hex, count, share, silhouette, bars: chart, facts, typical } = clusters[cluster];
    const part = (title, items) => items?.length && [html("h3", {}, title), ...items];
    const back = () => {
      this.showList();
      this.buttons[cluster].focus();
    };
    const described = facts.map(([label, words]) => [html("dt", {}, label), html("dd", {}, words)]);
    const content = html(
      "div",
      {},
      html("button", { class: "link", onclick: back }, "← All clusters"),
      html("h2", {}, name),
      html("p", { class: "aside" }, `Cluster ${id} · ${count} · ${share} · silhouette ${silhouette}`),
      hex && [html("div", { class: "swatch", style: { background: hex } }), html("code", {}, hex)],
      chart && part(chart.title, [bars(chart)]),
      facts.length && part("Other columns", [html("dl", { class: "facts" }, described)]),
      part("Most typical rows", typical.map(({ row, text }) => quotation(row, text))),
      part("Borderline rows of the sample", data.borderline?.[cluster].map(this.borderline, this)),
      part("Nearest clusters", data.nearest[cluster].map((other) => this.button(other))),
    );
    const detail = byId("detail");
    detail.replaceChildren(content);
    detail.hidden = false;
    byId("listing").hidden = true;
    detail.scrollTop = 0;
    detail.focus({ preventScroll: true });
    content.querySelector("h2").scrollIntoView({ block: "nearest" });
    this.onLight([cluster]);
  }

  borderline([point, rival]) {
    const { row, text } = data.map.points;
    const link = html("button", { class: "link", onclick: () => this.open(rival) }, labelOf(rival));
    return quotation(row[point], text[point], ", close to ", link);
  }
}

function quotation(row, text, ...more) {
  const source = html("p", { class: "aside" }, `Row ${row}`, more);
  return html("blockquote", {}, html("p", { dir: "auto" }, text), source);
}
