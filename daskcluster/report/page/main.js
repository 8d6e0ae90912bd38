// Puts the page together.

const map = new ClusterMap(byId("map"), (cluster) => panel.open(cluster));
const panel = new ClusterPanel((lit) => map.light(lit));
byId("zoom-in").addEventListener("click", () => map.zoomBy(2));
byId("zoom-out").addEventListener("click", () => map.zoomBy(0.5));
addEventListener("scroll", hideTip);

const plotted = data.map.points.x.length;
const contents = plotted ? `${brief(plotted)} sampled points.` : "Centres only, sized by their cluster.";
byId("map-caption").textContent = `${contents} ${data.map.caption}`;

const sections = {
  hierarchy: [data.dendrogram && dendrogramChart(data.dendrogram)],
  quality: [data.silhouettes && silhouetteChart(data.silhouettes), ...data.quality.map(anyChart)],
  components: data.components.map(anyChart),
  run: [anyChart(data.seconds)],
};
for (const [id, charts] of Object.entries(sections)) {
  byId(id).append(...charts.filter(Boolean));
  byId(id).parentElement.hidden = !charts.some(Boolean);
}
