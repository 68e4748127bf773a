const tone = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function colourOf(run) {
  const colours = tone("runs").split(/\s+/);
  return colours[run.colour % colours.length];
}

// A centred moving mean over a share of the points, so that it neither lags nor leans on the first.
function smoothed(values, share) {
  const reach = Math.round((share * values.length) / 2), sums = [0];
  for (const value of values) sums.push(sums.at(-1) + value);
  return values.map((_, i) => {
    const from = Math.max(0, i - reach), to = Math.min(values.length, i + reach + 1);
    return (sums[to] - sums[from]) / (to - from);
  });
}

const plots = new Map();
const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) plots.get(target)?.setSize({ width: contentRect.width, height: 130 });
});

function drawCharts(runs) {
  for (const plot of plots.values()) plot.destroy();
  plots.clear();
  resizing.disconnect();
  const cards = { main: [], more: [] }, lastStep = Math.max(2, ...runs.map((run) => run.metrics.length));
  for (const metric of metricsOf(runs)) {
    const curves = runs.map((run) => ({ run, points: metric.points(run).filter(([, y]) => Number.isFinite(y)) })).filter((c) => c.points.length);
    if (!curves.some((c) => c.points.some(([, y]) => y !== 0 || !metric.ifUsed))) continue;
    cards[metric.main ? "main" : "more"].push(metric.main || byId("more").open ? chartCard(metric, curves, lastStep) : "");
  }
  byId("charts").replaceChildren(...cards.main);
  byId("more-charts").replaceChildren(...cards.more);
  byId("more").hidden = !cards.more.length;
}

// Each run has two series: its values, faint, and their smoothed line.
function chartCard(metric, curves, lastStep) {
  const format = metric.share ? percent : plain, share = metric.exact ? 0 : byId("smoothing").valueAsNumber;
  const data = uPlot.join(curves.map(({ points }) => {
    const values = points.map(([, y]) => y);
    return [points.map(([x]) => x), values, smoothed(values, share)];
  }));
  const values = el("span", "values"), holder = el("div", "");
  const showValues = ({ cursor: { idx } }) => values.replaceChildren(
    el("span", "muted", idx == null ? "" : `step ${data[0][idx]}`),
    ...curves.map(({ run }, i) => {
      const value = idx == null ? data[2 * i + 2].findLast(Number.isFinite) : data[2 * i + 1][idx];
      const figure = el("span", "", Number.isFinite(value) ? format(value) : "–");
      figure.style.color = colourOf(run);
      return Object.assign(figure, { title: run.name });
    }));
  const axis = { stroke: tone("muted"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: tone("line"), width: 1 } };
  const plot = new uPlot({
    width: 280, height: 130, padding: [8, 8, 0, 0], legend: { show: false },
    cursor: { y: false, sync: { key: "steps" }, drag: { x: false }, focus: { prox: 1e6 }, points: { show: false } }, focus: { alpha: 1 },
    scales: { x: { time: false, range: [0, lastStep] }, y: { range: (_, low, high) => rangeOf(metric, low, high) } },
    axes: [
      { ...axis, size: 22, grid: { show: false }, incrs: [1, 10, 100, 1e3, 1e4, 1e5].flatMap((n) => [n, 2 * n, 5 * n]) },
      { ...axis, size: 46, space: 24, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, ...curves.flatMap(({ run, points }) => [
      { stroke: `${colourOf(run)}45`, width: 1, spanGaps: true, points: { show: false } },
      { stroke: colourOf(run), width: 2, spanGaps: true, points: { show: points.length < 8, fill: colourOf(run) } },
    ])],
    hooks: { setCursor: [showValues], setSeries: [(_, index) => { if (index) nearest = curves[(index - 1) >> 1].run; }], draw: [markStep] },
  }, data, holder);
  let nearest = curves[0].run;
  plot.over.addEventListener("click", (event) => {
    openStep(nearest, Math.round(plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x")));
    byId("browser").scrollIntoView({ behavior: "smooth", block: "nearest" });
  });
  showValues(plot);
  plots.set(holder, plot);
  resizing.observe(holder);
  return el("div", "card chart", el("div", "head", el("h2", "", metric.title), values), el("p", "muted", metric.about), holder);
}

function rangeOf(metric, low, high) {
  if (metric.share) return [0, high > 0.25 ? 1 : 0.25];
  return uPlot.rangeNum(Math.min(0, low), high > 0 || low < 0 ? high : 1, 0.1, true);
}

function markStep({ ctx, bbox, valToPos }) {
  if (!view.step || view.paired) return;
  ctx.save();
  Object.assign(ctx, { fillStyle: tone("muted"), globalAlpha: 0.5 });
  ctx.fillRect(valToPos(view.step, "x", true), bbox.top, devicePixelRatio, bbox.height);
  ctx.restore();
}
