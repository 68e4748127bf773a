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
  if (!listing) {
    problems.push(`The address names the run ${path}, which is not here.`);
    return undefined;
  }
  const read = async () => {
    const overview = await source.overview(path);
    const lists = { metrics: overview.metrics ?? [], validations: overview.validations ?? [] };
    return { ...overview, ...lists, readAt: [path, listing.stamp] };
  };
  const { value, error } = load(`run ${path}`, listing.stamp, read);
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
  const read = async (isWanted) => ({ ...request, run, groups: await request.read(isWanted) });
  const episodes = request ? load("episodes", JSON.stringify([request.view, request.stamp]), read) : {};
  if (episodes.error) problems.push(episodes.error.message);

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
      ${(listings.length > 1 || runs.length < listings.length) && html`<${RunTable} ...${{ state, listings, lines }} />`}
      <section id="summaries">
        ${summarised.map((each) => html`<${Summary} key=${each.path} run=${each} slot=${slotOf(each)} isLive=${isLive} />`)}
      </section>
      <${Charts} state=${state} lines=${lines} openStep=${request?.step} onOpen=${openFromChart} />
      ${run && html`<${Browser} ...${{ state, run, runs, listings, request }} shown=${episodes.value} />`}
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

async function poll() {
  const latest = await source.runs().catch(() => null);
  isLive = latest !== null;
  listings = latest ?? listings;
  if (isLive) retryFailures();
  // The runs to draw are written into the address at once, so that it keeps its meaning when newer runs appear.
  const isUnchosen = listings?.length > 0 && currentState().runs.length === 0;
  if (isUnchosen) adjust({ runs: listings.filter((row) => row.shown).map((row) => row.path) });
  else draw();
  if (!snapshot) setTimeout(poll, POLL_MS);
}

addEventListener("popstate", draw);
darkTheme.addEventListener("change", draw);
poll();
