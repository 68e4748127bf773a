// The charts, which uPlot draws. One lives for as long as it has the same curves, so a new step disturbs no cursor.

const darkTheme = matchMedia("(prefers-color-scheme: dark)");
const tone = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const CHART_HEIGHT = 130;
// A curve is four of uPlot's series: its values, their smoothed line, and the two edges of its band.
const SERIES_IN_CURVE = 4;

// After the theme's own colours, hues that are a golden angle apart stay as distinct as any can.
function colourOf(slot) {
  const own = tone("runs").split(/\s+/);
  return own[slot] ?? `oklch(${darkTheme.matches ? 0.8 : 0.5} 0.14 ${(slot * 137.5) % 360})`;
}

const faded = (colour, percentage) => `color-mix(in srgb, ${colour} ${percentage}%, transparent)`;

function rangeOf(metric, low, high) {
  if (metric.share) return [0, high > 0.25 ? 1 : 0.25];
  return uPlot.rangeNum(Math.min(0, low), high > 0 || low < 0 ? high : 1, 0.1, true);
}

function seriesOf({ line, steps }) {
  const colour = colourOf(line.slot);
  const unseen = { stroke: "transparent", spanGaps: true, points: { show: false } };
  const values = line.runs.length > 1 ? unseen : { ...unseen, stroke: faded(colour, 27), width: 1 };
  const points = { show: () => steps.length < 8, fill: colour };
  return [values, { stroke: colour, width: 2, spanGaps: true, points }, unseen, unseen];
}

// `latest` returns the chart's present properties, which outlive those that it was made with.
function optionsOf(latest, hooks) {
  const { metric, curves } = latest();
  const format = metric.share ? percent : plain;
  const axis = {
    stroke: tone("muted"),
    font: "11px system-ui, sans-serif",
    ticks: { show: false },
    grid: { stroke: tone("line"), width: 1 },
  };
  const wholeSteps = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((n) => [n, 2 * n, 5 * n]);
  return {
    height: CHART_HEIGHT,
    padding: [8, 10, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      sync: { key: "steps" },
      drag: { x: false, click() {} }, // or uPlot would swallow a click during which the mouse moved
      focus: { prox: 1e6 },
      points: { show: false },
    },
    focus: { alpha: 1 },
    scales: {
      x: { time: false, range: () => [0, latest().lastStep] },
      y: { range: (_, low, high) => rangeOf(metric, low, high) },
    },
    axes: [
      { ...axis, size: 22, grid: { show: false }, incrs: wholeSteps },
      { ...axis, size: 50, space: 24, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, ...curves.flatMap(seriesOf)],
    bands: curves.flatMap(({ line }, i) => {
      const low = SERIES_IN_CURVE * i + 3;
      return line.runs.length > 1 ? [{ series: [low + 1, low], fill: faded(colourOf(line.slot), 18) }] : [];
    }),
    hooks,
  };
}

// Marks the open step, each later stage's start, and the checkpoint that is a run's result.
function drawMarks({ ctx, bbox, valToPos }, { curves, openStep }) {
  const pixel = devicePixelRatio;
  const at = (step) => valToPos(step, "x", true);
  ctx.save();
  Object.assign(ctx, { font: `${10 * pixel}px system-ui, sans-serif`, textAlign: "right", textBaseline: "top" });
  ctx.fillStyle = faded(tone("muted"), 50);
  if (openStep) ctx.fillRect(at(openStep), bbox.top, pixel, bbox.height);
  for (const line of new Set(curves.map((curve) => curve.line))) {
    const [run] = line.runs;
    ctx.fillStyle = colourOf(line.slot);
    const stages = stagesOf(run);
    stages.slice(1).forEach((stage, i) => {
      const x = at(stage.from - 0.5);
      for (let y = 0; y < bbox.height; y += 6 * pixel) ctx.fillRect(x, bbox.top + y, pixel, 3 * pixel);
      ctx.fillText(`${stages[i].algo} → ${stage.algo} `, x, bbox.top);
    });
    if (run.result_step && line.runs.length === 1) {
      const [x, bottom] = [at(run.result_step), bbox.top + bbox.height];
      ctx.fill(new Path2D(`M ${x} ${bottom - 8 * pixel} l ${5 * pixel} ${8 * pixel} h ${-10 * pixel} z`));
    }
  }
  ctx.restore();
}

function Readings({ metric, curves, step }) {
  const format = metric.share ? percent : plain;
  const byLine = [...Map.groupBy(curves, (curve) => curve.line)];
  const readings = byLine.map(([line, own]) => ({ line, ...readingOf(own, step) }));
  const steps = new Set(readings.map((reading) => step ?? reading.step));
  const when = steps.size === 1 ? `step ${[...steps][0]}` : "last steps";
  const areMeans = readings.some(({ line }) => line.runs.length > 1);
  return html`<span class="values">
    <span class="muted">${when}${areMeans && ", mean of seeds"}</span>
    ${readings.map(({ line, value }) => html`
      <span title=${line.name} style=${{ color: colourOf(line.slot) }}>${value === undefined ? "–" : format(value)}</span>`)}
  </span>`;
}

function Chart(props) {
  const { metric, curves, lastStep, openStep, onOpen } = props;
  const holder = useRef();
  const plot = useRef();
  const latest = useRef();
  const nearest = useRef(0); // the curve that the pointer is closest to
  const [step, setStep] = useState(null);
  latest.current = props;

  const shape = curves.map(({ line, steps }) => [line.slot, line.runs.length, steps.length < 8]);
  const look = JSON.stringify([darkTheme.matches, shape]);
  const dataOf = () => uPlot.join(curves.map((c) => [c.steps, c.values, c.smooth, c.low, c.high]));
  useLayoutEffect(() => {
    const options = optionsOf(() => latest.current, {
      setCursor: [({ cursor, data }) => setStep(data[0][cursor.idx] ?? null)],
      setSeries: [(_, index) => index && (nearest.current = Math.floor((index - 1) / SERIES_IN_CURVE))],
      draw: [(drawn) => drawMarks(drawn, latest.current)],
    });
    const made = new uPlot({ ...options, width: holder.current.clientWidth }, dataOf(), holder.current);
    const resizing = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width > 0) made.setSize({ width: contentRect.width, height: CHART_HEIGHT });
    });
    resizing.observe(holder.current);
    plot.current = holder.current.plot = made;
    nearest.current = 0;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [look]);
  useLayoutEffect(() => plot.current.setData(dataOf()), [curves, lastStep]);
  useLayoutEffect(() => plot.current.redraw(false), [openStep]);

  // The step that opens is the one that the reading names.
  const open = () => {
    const { cursor, data } = plot.current;
    const pointedAt = data[0][cursor.idx];
    const curve = [curves[nearest.current], ...curves].find((c) => c.steps.includes(pointedAt));
    if (curve) onOpen(curve.line.runs[0], pointedAt);
  };
  const onKeyDown = (event) => {
    const steps = plot.current.data[0];
    const index = step === null ? steps.length : steps.indexOf(step);
    const moves = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: steps.length - 1 };
    if (event.key === "Enter") open();
    if (!(event.key in moves)) return;
    event.preventDefault();
    const wanted = steps[Math.max(0, Math.min(steps.length - 1, moves[event.key]))];
    plot.current.setCursor({ left: plot.current.valToPos(wanted, "x"), top: 0 });
  };
  const reading = readingOf(curves, step);
  return html`<div class="card chart">
    <div class="head"><h2>${metric.title}</h2><${Readings} metric=${metric} curves=${curves} step=${step} /></div>
    <p class="muted">${metric.about}</p>
    <div ref=${holder} class="plot" tabindex="0" role="slider"
      aria-label="${metric.title} by step. Arrow keys move, and Enter opens the step."
      aria-valuemin="0" aria-valuemax=${lastStep} aria-valuenow=${reading?.step}
      aria-valuetext=${reading && `step ${reading.step}: ${plain(reading.value)}`}
      onClick=${open} onKeyDown=${onKeyDown} onBlur=${() => plot.current.setCursor({ left: -10, top: -10 })} />
  </div>`;
}

function Charts({ state, lines, openStep, onOpen }) {
  const runs = lines.flatMap((line) => line.runs);
  const sources = JSON.stringify([state.smoothing, state.more, runs.map((run) => [run.slot, run.readAt])]);
  const charts = preactHooks.useMemo(() => chartsOf(lines, Math.max(0, +state.smoothing || 0), state.more), [sources]);
  const lastStep = Math.max(2, ...runs.map((run) => run.metrics.length));
  const grid = (some) => html`<section class="charts">
    ${some.map((chart) => html`<${Chart} key=${chart.metric.title} ...${{ ...chart, lastStep, openStep, onOpen }} />`)}
  </section>`;
  const more = charts.filter((chart) => !chart.metric.main);
  return html`
    ${grid(charts.filter((chart) => chart.metric.main))}
    ${more.length > 0 && html`<div><button aria-expanded=${!!state.more}
      onClick=${() => adjust({ more: state.more ? "" : "1" })}>More curves</button></div>`}
    ${state.more && grid(more)}`;
}
