// The episode browser: its controls, the list of groups, and the chosen group.

const showEpisodes = () => document.getElementById("browser")?.scrollIntoView({ block: "nearest" });

// True from when the reader asks to follow the run, until they next scroll, type or point.
let insistsOnFollowing = false;
for (const kind of ["wheel", "touchmove", "keydown", "pointerdown"]) {
  addEventListener(kind, () => (insistsOnFollowing = false), { passive: true });
}

// Whether the reader is at the episodes, which a new step must then not replace.
function isReading() {
  const panes = document.querySelector(".panes");
  if (!panes) return false;
  const hasScrolledThere = scrollY > 0 && panes.getBoundingClientRect().top < innerHeight;
  return panes.matches(":hover, :focus-within") || (hasScrolledThere && !insistsOnFollowing);
}

function RunChoice({ label, runs, chosen, none, onChoose }) {
  return html`<select aria-label=${label} value=${chosen} onChange=${(event) => onChoose(event.target.value)}>
    ${none && html`<option value="">${none}</option>`}
    ${runs.map((run) => html`<option key=${run.path} value=${run.path}>${run.name}</option>`)}
  </select>`;
}

// A field whose text is the reader's own until they enter it, so that no redrawing interrupts their typing.
function Field({ value, onEnter, ...attributes }) {
  const [typed, setTyped] = useState(null);
  const enter = (event) => {
    setTyped(null);
    onEnter(event.target.value);
  };
  return html`<input ...${attributes} value=${typed ?? value}
    onInput=${(event) => setTyped(event.target.value)} onChange=${enter} />`;
}

function StepControls({ state, run, step }) {
  const steps = stepsOf(run).sort((a, b) => a - b);
  const open = (wanted) => go({ view: "step", step: wanted, group: "" });
  // A disabled button would drop the keyboard's focus.
  const move = (label, sign, to) => html`<button aria-label=${label} aria-disabled=${to === undefined}
    onClick=${() => to !== undefined && open(to)}>${sign}</button>`;
  const isFollowing = state.step === "";
  const toggleFollowing = () => {
    insistsOnFollowing = !isFollowing;
    open(isFollowing ? step : "");
  };
  return html`
    ${move("Previous step", "‹", steps.findLast((other) => other < step))}
    <${Field} type="number" min="1" aria-label="Step" value=${step} onEnter=${open} />
    ${move("Next step", "›", steps.find((other) => other > step))}
    ${!snapshot && run.status === "running" && html`<button aria-pressed=${isFollowing} onClick=${toggleFollowing}>
      ${isFollowing ? "Following the latest step" : "Follow the latest step"}
    </button>`}`;
}

function Controls({ state, run, runs, listings, request }) {
  const tab = (view, label) => html`<button aria-pressed=${request.view === view}
    onClick=${() => go({ view, group: "", problem: "" })}>${label}</button>`;
  const others = listings.filter((other) => other.path !== run.path);
  return html`<div id="controls" class="bar">
    <h2>Episodes</h2>
    ${runs.length > 1 && html`<${RunChoice} label="Run" runs=${runs} chosen=${run.path}
      onChoose=${(of) => go({ of, group: "" })} />`}
    <span class="bar">
      ${stepsOf(run).length > 0 && tab("step", "By step")}${tab("held-out", "Before and after")}${tab("whole", "Whole run")}
    </span>
    <span class="bar">
      ${request.view === "step" && html`<${StepControls} state=${state} run=${run} step=${request.step} />`}
      ${request.view === "held-out" && others.length > 0 && html`<${RunChoice} label="Run to set it against"
        runs=${others} none="against its own start" chosen=${request.other?.path ?? ""}
        onChoose=${(against) => go({ view: "held-out", against, group: "" })} />`}
    </span>
    <${Field} type="search" aria-label="Search the episodes" placeholder="Search, then Enter" value=${state.search}
      onEnter=${(search) => go({ search, problem: "" })} />
  </div>`;
}

// The chosen filter stays on offer in a step that has nothing for it, so that it holds from step to step.
function Filters({ state, groups, choose }) {
  const tags = groups.flatMap((group) => group.tags);
  const offered = Object.keys(TAGS).filter((tag) => tags.includes(tag) || tag === state.filter);
  return html`<div id="filters" class="bar" role="group" aria-label="Filters">
    <button aria-pressed=${!state.filter} onClick=${() => choose({ filter: "" })}>all</button>
    ${offered.map((tag) => html`
      <button key=${tag} aria-pressed=${state.filter === tag} onClick=${() => choose({ filter: tag })}>
        <span class="dot ${tag}" />${TAGS[tag]} ${tags.filter((other) => other === tag).length}
      </button>`)}
  </div>`;
}

function GroupList({ groups, chosen, choose }) {
  const entry = (group) => {
    const { problem } = group.episodes[0];
    const classes = group.episodes.map(classOf);
    return html`<button key=${group.key} aria-pressed=${group === chosen} onClick=${() => choose({ group: group.key })}>
      <div class="question">${problem.question.slice(0, 200) || problem.id}</div>
      <span role="img" aria-label=${classes.map((kind) => CLASSES[kind]).join(", ")}>
        ${classes.map((kind) => html`<span class="dot ${kind}" title=${CLASSES[kind]} />`)}
      </span>
      <span class="muted">${group.label}</span>
    </button>`;
  };
  return html`<div id="groups" role="group" aria-label="Groups">${groups.map(entry)}</div>`;
}

// `shown` is what was last read, which may lag the request for a moment.
function Browser({ state, run, runs, listings, request, shown }) {
  const found = (shown?.groups ?? []).filter((group) => !state.search || group.episodes.some((e) => mentions(e, state.search)));
  const groups = found.filter((group) => !state.filter || group.tags.includes(state.filter));
  // Unless the reader has chosen, a group whose episodes differ shows the most.
  const standing = (episode) => (episode.run.metric === "accuracy" ? classOf(episode) : episode.reward);
  const isMixed = (group) => new Set(group.episodes.map(standing)).size > 1;
  const chosen = groups.find((group) => group.key === state.group) ?? groups.find(isMixed) ?? groups[0];
  // A choice within a step also ends the following, so that the address goes on meaning these episodes.
  const choose = (changes) => go({ of: run.path, view: request.view, step: request.step ?? state.step, ...changes });
  const follow = (problem) => choose({ view: "whole", problem, search: "", filter: "", group: "" });
  const note = shown ? noteOf(state, shown.run.path === run.path ? run : shown.run, shown) : "Reading…";
  return html`<section id="browser" class="card">
    <${Controls} ...${{ state, run, runs, listings, request }} />
    <p id="note" class="muted text" aria-live="polite">${note}</p>
    <${Filters} state=${state} groups=${found} choose=${choose} />
    ${groups.length === 0 && shown?.groups.length > 0 && html`<p>No episode here passes the filter and the search.</p>`}
    <div class="panes">
      <${GroupList} groups=${groups} chosen=${chosen} choose=${choose} />
      <div id="group">${chosen && html`<${Group} group=${chosen} onFollow=${follow} />`}</div>
    </div>
  </section>`;
}
