// Turns runs into the numbers of a chart. Nothing here touches the page.

// A centred moving mean over a share of the points, so that it neither lags nor leans on the first.
function smoothed(values, share) {
  const reach = Math.round((share * values.length) / 2);
  const sums = [0];
  for (const value of values) sums.push(sums.at(-1) + value);
  return values.map((_, i) => {
    const from = Math.max(0, i - reach);
    const to = Math.min(values.length, i + reach + 1);
    return (sums[to] - sums[from]) / (to - from);
  });
}

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

// Returns the first step of each stage, with its algorithm.
function stagesOf(run) {
  const firsts = run.metrics.filter((m, i) => i === 0 || m.algo !== run.metrics[i - 1].algo);
  return firsts.map((m) => ({ from: m.step, algo: m.algo }));
}

// A line is one run, or the seeds of a sweep's setting. They share a colour.
function linesOf(runs) {
  const byName = Map.groupBy(runs, (run) => (run.band ? `band ${run.band}` : run.path));
  return [...byName.values()].map((seeds) => {
    const name = seeds.length > 1 ? `${seeds[0].band} (${seeds.length} seeds)` : seeds[0].name;
    return { name, runs: seeds, slot: seeds[0].slot };
  });
}

// Returns a curve for each stage of a line, since two stages' values mean different things and must not be averaged.
function curvesOf(line, metric, smoothing) {
  const starts = stagesOf(line.runs[0]).slice(1).map((stage) => stage.from);
  const points = line.runs.flatMap((run) => {
    const finite = metric.points(run).filter(([, value]) => Number.isFinite(value));
    const byStage = Map.groupBy(finite, ([step]) => starts.filter((start) => start <= step).length);
    return [...byStage].flatMap(([stage, ofStage]) => {
      const smooth = smoothed(ofStage.map(([, value]) => value), metric.exact ? 0 : smoothing);
      return ofStage.map(([step, value], i) => ({ stage, step, value, smooth: smooth[i] }));
    });
  });
  points.sort((a, b) => a.step - b.step);
  return [...Map.groupBy(points, (point) => point.stage).values()].map((ofStage) => {
    const steps = [...Map.groupBy(ofStage, (point) => point.step).values()];
    const column = (name, summarise) => steps.map((seeds) => summarise(seeds.map((point) => point[name])));
    return {
      line,
      steps: steps.map((seeds) => seeds[0].step),
      values: column("value", mean),
      smooth: column("smooth", mean),
      low: column("smooth", (values) => Math.min(...values)),
      high: column("smooth", (values) => Math.max(...values)),
    };
  });
}

// Returns a line's own value at a step, or with no step its latest. It is never a smoothed one.
function readingOf(curves, step) {
  const curve = step === null ? curves.at(-1) : curves.find((c) => c.steps.includes(step));
  const index = step === null ? -1 : curve?.steps.indexOf(step);
  return curve && { step: curve.steps.at(index), value: curve.values.at(index) };
}

// Returns each metric that some line has, with its curves.
function chartsOf(lines, smoothing, withMore) {
  const runs = lines.flatMap((line) => line.runs);
  const counts = (metric) => ([, value]) => Number.isFinite(value) && (value !== 0 || !metric.ifUsed);
  const metrics = metricsOf(runs).filter((metric) => runs.some((run) => metric.points(run).some(counts(metric))));
  return metrics.map((metric) => {
    const isDrawn = metric.main || withMore;
    return { metric, curves: isDrawn ? lines.flatMap((line) => curvesOf(line, metric, smoothing)) : [] };
  });
}
