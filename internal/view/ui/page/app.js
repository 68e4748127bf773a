// Draws the page from its state and from what has been read. Preact changes only what differs.

const POLL_MS = 2000;
// With more runs drawn than this, only the one whose episodes are open has its summary shown.
const MOST_SUMMARIES = 4;

let listings = null;
let isLive = true;
// The step that the episodes last followed a run to: { path, step }.
let followed = null;

// Returns the run at a path, once its overview has been read. Any error in reading goes into `problems`.
function runAt(path, problems) {
  const listing = listings.find((row) => row.path === path);
  if (!listing) return undefined;
  const read = async () => {
    const overview = await source.overview(path);
    const lists = { metrics: overview.metrics ?? [], validations: overview.validations ?? [] };
    return { ...overview, ...lists, readAt: [path, listing.stamp] };
  };
  const { value, error } = load(`run ${path}`, path, listing.stamp, read);
  if (error) problems.push(error.message);
  return value && { ...listing, ...value };
}

// Returns the step to show. While the page follows a run that is its latest, unless the reader is at the episodes.
function stepToShow(state, run) {
  if (state.step !== "") {
    followed = null;
    return +state.step;
  }
  const steps = stepsOf(run);
  const ended = steps.filter((step) => step <= run.metrics.length);
  const latest = steps.length ? Math.max(...ended.length ? ended : steps) : undefined;
  if (state.view === "step" && followed?.path === run.path && followed.step !== latest && isReading()) {
    const stay = followed.step === undefined ? { view: "held-out" } : { step: followed.step };
    history.replaceState(null, "", addressOf(Object.assign(state, stay)));
    return followed.step;
  }
  followed = { path: run.path, step: latest };
  return latest;
}

function Page() {
  const state = currentState();
  const problems = [];
  const runs = state.runs.flatMap((path, slot) => {
    const run = path && runAt(path, problems);
    return run ? [{ ...run, slot }] : [];
  });
  const lines = linesOf(runs);

  const paths = state.runs.filter((path) => listings.some((row) => row.path === path));
  const run = runs.find(({ path }) => path === state.of) ?? (paths.includes(state.of) ? undefined : runs[0]);
  const other = state.against && state.against !== run?.path ? runAt(state.against, problems) : undefined;
  const request = run && requestOf(state, run, other, stepToShow(state, run));
  const subject = JSON.stringify([run?.path, request?.view, request?.subject]);
  const read = async (isWanted) => ({ ...request, subject, run, groups: await request.read(isWanted) });
  const episodes = request ? load("episodes", subject, JSON.stringify(request.stamp), read) : {};
  if (episodes.error) problems.push(episodes.error.message);
  // Other episodes may stand for the moment that a step takes to read, but not through an error or a long search.
  const areOthers = episodes.value?.subject !== subject;
  const shown = areOthers && (episodes.error || request?.view === "whole") ? undefined : episodes.value;
  const missing = state.runs.filter((path) => path && !paths.includes(path));

  const openFromChart = ({ path }, step) => {
    go({ of: path, view: "step", step, group: "" });
    showEpisodes();
  };
  const slotOf = ({ path }) => lines.find((line) => line.runs.some((seed) => seed.path === path)).slot;
  const summarised = runs.length > MOST_SUMMARIES ? [run].filter(Boolean) : runs;
  return html`
    <${Header} state=${state} lines=${lines} />
    <main>
      ${listings.length === 0 && html`<div class="card">No run yet. Start one with: rltool train</div>`}
      ${missing.length > 0 && html`<p class="card bar">
        <span class="text">The address names runs that are not here: ${missing.join(", ")}</span>
        <button onClick=${() => setDrawn(missing, false)}>Forget them</button>
      </p>`}
      ${(listings.length > 1 || runs.length < listings.length) && html`<${RunTable} ...${{ state, listings, lines }} />`}
      <section id="summaries">
        ${summarised.map((each) => html`<${Summary} key=${each.path} run=${each} slot=${slotOf(each)} isLive=${isLive} />`)}
      </section>
      <${Charts} state=${state} lines=${lines} openStep=${request?.step} onOpen=${openFromChart} />
      ${run && html`<${Browser} ...${{ state, run, runs, listings, request, shown }} />`}
    </main>
    <${Problems} problems=${problems} />`;
}

function Header({ state, lines }) {
  return html`<header>
    <h1>rltool</h1>
    <${Legend} lines=${lines} />
    <label class="smoothing">Smoothing
      <input id="smoothing" type="range" min="0" max="0.4" step="0.02" value=${state.smoothing}
        onInput=${(event) => adjust({ smoothing: event.target.value })} />
    </label>
  </header>`;
}

// They float over the page, so they are in view wherever it is scrolled to.
function Problems({ problems }) {
  const texts = isLive ? [...new Set(problems)] : ["rltool ui is not answering, so this page is no longer live."];
  return html`<div id="problems" role="alert">${texts.map((text) => html`<p class="text">${text}</p>`)}</div>`;
}

function draw() {
  const page = listings ? html`<${Page} />` : html`<${Problems} problems=${[]} />`;
  preact.render(page, document.getElementById("app"));
}

// Many runs may arrive at once, and one drawing serves them all.
let isDrawingDue = false;
function drawSoon() {
  if (isDrawingDue) return;
  isDrawingDue = true;
  setTimeout(() => {
    isDrawingDue = false;
    draw();
  });
}

// Returns the runs that a sweep has begun since the last listing, if its other runs are drawn.
function newSeeds(earlier) {
  const drawn = earlier.filter((row) => row.band && currentState().runs.includes(row.path));
  const isNew = (row) => row.band && !earlier.some((other) => other.path === row.path);
  return listings.filter((row) => isNew(row) && drawn.some((other) => row.shown || other.band === row.band));
}

async function poll() {
  const earlier = listings ?? [];
  const latest = await source.runs().catch(() => null);
  isLive = latest !== null;
  listings = latest ?? listings;
  if (isLive) retryFailures();
  // The runs to draw are written into the address at once, so that it keeps its meaning when newer runs appear.
  const isUnchosen = listings?.length > 0 && currentState().runs.length === 0;
  const added = isUnchosen ? listings.filter((row) => row.shown) : listings && newSeeds(earlier);
  if (added?.length) adjust({ runs: [...currentState().runs, ...added.map((row) => row.path)] });
  else draw();
  if (!snapshot) setTimeout(poll, POLL_MS);
}

addEventListener("popstate", draw);
darkTheme.addEventListener("change", draw);
poll();
