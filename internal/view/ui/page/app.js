const runs = new Map();
const shownRuns = () => [...runs.values()].filter((run) => run.shown && run.metrics);

function dotOf(run) {
  const dot = el("span", "dot");
  if (run.shown) dot.style.background = colourOf(run);
  return dot;
}

// The verdict is the terminal's: a finding, then lines of figures that are indented, then plain sentences.
function summaryOf(run) {
  const [finding, ...lines] = run.verdict.replaceAll("->", "→").trim().split("\n");
  const figures = lines.filter((line) => line.startsWith("  ")).map((line) => line.trim().split(/ {2,}/));
  const standing = {
    running: `Training. Step ${run.metrics.length} ended at ${new Date(run.updated).toLocaleString()}.`,
    interrupted: `Interrupted after step ${run.metrics.length}.`, failed: `Failed after step ${run.metrics.length}.`,
  }[run.status];
  const time = run.seconds < 100 ? `${Math.round(run.seconds)} s` : `${Math.round(run.seconds / 60)} min`;
  return el("div", "card",
    el("p", "muted text", dotOf(run), [run.name, run.algo, run.model, run.data, `${run.metrics.length} steps in ${time}`].join(" · ")),
    el("h2", "", finding || (run.metrics.length || run.status !== "running" ? standing : "") || "Starting. The curves appear after the first step."),
    el("dl", "", figures.map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value)))),
    lines.filter((line) => !line.startsWith("  ")).map((line) => el("p", line.startsWith("Warning:") ? "failed" : "", line)),
    run.suspects?.length > 0 && button(null, () => showSuspects(run), "Show those episodes"),
    !finding && run.status !== "running" && el("p", "muted", `Continue with: rltool train --resume ${run.path}`));
}

async function showSuspects(run) {
  view.filter = "suspect";
  await openPairs(run);
  byId("browser").scrollIntoView();
}

function draw() {
  const toggle = (run) => () => {
    run.shown = !run.shown;
    run.stale = true;
    refresh();
  };
  byId("runs").replaceChildren(...[...runs.values()].map((run) => button(run.shown, toggle(run), dotOf(run), run.name)));
  const shown = shownRuns();
  byId("summaries").replaceChildren(...(runs.size ? shown.map(summaryOf) : [el("div", "card", "No run yet. Start one with: rltool train")]));
  drawCharts(shown);
  const run = shown.includes(view.run) ? view.run : shown[0];
  if (!run) byId("browser").hidden = true;
  else if (view.following || run !== view.run) openStep(run, Math.max(1, run.metrics.length), true);
  else {
    byId("browser").hidden = false;
    byId("controls").replaceChildren(...controls());
  }
}

async function readRun(run) {
  const overview = await source.overview(run.path);
  Object.assign(run, overview, { metrics: overview.metrics ?? [], validations: overview.validations ?? [], episodes: overview.episodes ?? [] });
}

let drawn = false, unreachable = false;

async function refresh() {
  const listings = await source.runs().catch(() => null);
  if (!listings) {
    unreachable = true;
    return complain("rltool ui is not answering, so this page is no longer live.");
  }
  if (unreachable) complain("");
  unreachable = false;
  for (const listing of listings) {
    if (!runs.has(listing.path)) runs.set(listing.path, { ...listing, colour: runs.size, stale: true });
    const run = runs.get(listing.path);
    Object.assign(run, { stale: run.stale || run.updated !== listing.updated || run.in_use !== listing.in_use, updated: listing.updated, in_use: listing.in_use });
  }
  const stale = [...runs.values()].filter((run) => run.stale);
  for (const run of stale) run.stale = false;
  await Promise.all(stale.filter((run) => run.shown).map((run) => readRun(run).catch((error) => complain(error.message))));
  if (stale.length || !drawn) draw();
  drawn = true;
}

byId("smoothing").oninput = byId("more").ontoggle = () => drawCharts(shownRuns());
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
(async function live() {
  await refresh();
  if (!snapshot) setTimeout(live, 2000);
})();
