// The table of runs, and what is said of each run that is drawn.

const Dot = ({ slot }) => html`<span class="dot" style=${{ background: colourOf(slot) }} />`;

// Draws the runs, or takes them away. A new one takes the first colour that is free.
function setDrawn(paths, isDrawn) {
  const runs = currentState().runs.map((path) => (paths.includes(path) ? "" : path));
  for (const path of isDrawn ? paths : []) {
    runs[runs.includes("") ? runs.indexOf("") : runs.length] = path;
  }
  go({ runs });
}

function columnsOf(listings) {
  const byMetric = (value, row) => (row.metric === "accuracy" ? percent(value) : plain(value));
  const options = new Set(listings.flatMap((row) => Object.keys(row.options ?? {})));
  return [
    { name: "run", value: (row) => row.name },
    { name: "status", value: (row) => row.status },
    { name: "step", value: (row) => row.steps },
    { name: "judged by", value: (row) => row.metric },
    { name: "before", value: (row) => row.before, format: byMetric },
    { name: "after", value: (row) => row.after, format: byMetric },
    {
      name: "change",
      value: (row) => (row.after === null ? null : row.after - row.before),
      format: (value, row) => (row.metric === "accuracy" ? `${signed(100 * value)} points` : signed(value)),
    },
    ...[...options].sort().map((option) => ({
      name: `--${option.replaceAll("_", "-")}`,
      value: (row) => row.options?.[option],
      format: (value) => (typeof value === "object" ? JSON.stringify(value) : String(value)),
    })),
  ];
}

// Rows without a value come last, in either order.
function sorted(listings, column, isFalling) {
  const compare = (a, b) => {
    if (a == null || b == null) return (a == null) - (b == null);
    const order = typeof a === "number" ? a - b : String(a).localeCompare(String(b), "en", { numeric: true });
    return isFalling ? -order : order;
  };
  return column ? listings.toSorted((a, b) => compare(column.value(a), column.value(b))) : listings;
}

function RunTable({ state, listings, lines }) {
  const columns = columnsOf(listings);
  const isFalling = state.sort.startsWith("-") && columns.some((column) => `-${column.name}` === state.sort);
  const sortedBy = columns.find((column) => column.name === state.sort.slice(isFalling ? 1 : 0));
  const heading = (column) => html`
    <th scope="col" aria-sort=${column === sortedBy ? (isFalling ? "descending" : "ascending") : null}>
      <button onClick=${() => adjust({ sort: column === sortedBy && !isFalling ? `-${column.name}` : column.name })}>
        ${column.name}
      </button>
    </th>`;
  const cell = (row) => ({ value, format = String }) => {
    const text = value(row) == null ? "" : format(value(row), row);
    return html`<td title=${text}>${text}</td>`;
  };
  const tableRow = (row) => {
    const line = lines.find(({ runs }) => runs.some((run) => run.path === row.path));
    return html`<tr key=${row.path}>
      <th scope="row"><label>
        <input type="checkbox" checked=${state.runs.includes(row.path)}
          onChange=${(event) => setDrawn([row.path], event.target.checked)} />
        ${line && html`<${Dot} slot=${line.slot} />`}${row.name}
      </label></th>
      ${columns.slice(1).map(cell(row))}
    </tr>`;
  };
  return html`<section id="runs" class="card">
    <table aria-label="Runs. Tick those to draw.">
      <thead><tr>${columns.map(heading)}</tr></thead>
      <tbody>${sorted(listings, sortedBy, isFalling).map(tableRow)}</tbody>
    </table>
  </section>`;
}

function Legend({ lines }) {
  return html`<nav aria-label="Runs that are drawn">
    ${lines.map((line) => html`<span key=${line.name} class="text"><${Dot} slot=${line.slot} />${line.name}</span>`)}
  </nav>`;
}

// Says how a run without a verdict stands. isLive is whether the page is hearing from its server.
function standingOf(run, isLive) {
  const steps = run.metrics.length;
  if (run.status === "failed") return `Failed after step ${steps}.`;
  if (run.status === "interrupted") return `Interrupted after step ${steps}.`;
  if (run.status !== "running") return `Ended after step ${steps}.`;
  if (snapshot) return `Unfinished: it had taken ${steps} steps when this report was written.`;
  if (!isLive) return `Last seen after step ${steps}.`;
  return steps ? `Training. Step ${steps} has ended.` : "Starting. The curves appear after the first step.";
}

// The verdict is the terminal's: a finding, then lines of figures that are indented, then plain sentences.
function Summary({ run, slot, isLive }) {
  const [finding, ...lines] = run.verdict.replaceAll("->", "→").trim().split("\n");
  const isFigure = (line) => line.startsWith("  ");
  const figures = lines.filter(isFigure).map((line) => line.trim().split(/ {2,}/));
  const time = run.seconds < 100 ? `${Math.round(run.seconds)} s` : `${Math.round(run.seconds / 60)} min`;
  const facts = [run.name, run.algo, run.model, run.data, `${run.metrics.length} steps in ${time}`];
  const canResume = !snapshot && !finding && run.status !== "running";
  const showSuspects = () => {
    go({ of: run.path, view: "held-out", against: "", filter: "suspect", search: "", group: "" });
    showEpisodes();
  };
  return html`<div class="card">
    <p class="muted text"><${Dot} slot=${slot} />${facts.filter(Boolean).join(" · ")}</p>
    <h2>${finding || standingOf(run, isLive)}</h2>
    ${run.failure && html`<p class="failed text">${run.failure}</p>`}
    <dl>${figures.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
    ${lines.filter((line) => !isFigure(line)).map((line) => html`
      <p class=${line.startsWith("Warning:") ? "failed" : ""}>${line}</p>`)}
    ${run.result_step > 0 && html`<p class="muted">▲ The result is the checkpoint of step ${run.result_step}.</p>`}
    ${run.suspects?.length > 0 && html`<button onClick=${showSuspects}>Show those episodes</button>`}
    ${canResume && run.metrics.length > 0 && html`<p class="muted text">
      ${run.failure ? "Once that is mended, continue" : "Continue"} with: rltool train --resume ${run.path}
    </p>`}
  </div>`;
}
