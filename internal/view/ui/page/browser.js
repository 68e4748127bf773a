// What the episode browser shows: a step's groups, or with paired each held-out problem before and after.
const view = { run: null, step: 0, paired: false, following: true, groups: [], filter: "", chosen: null };

const SCORES = { before: "before", sft: "after SFT", after: "after" };
const CHANGES = {
  suspect: "suspect", fixed: "fixed", broken: "broken", right: "still right", wrong: "still wrong",
  higher: "scored higher", lower: "scored lower", same: "scored the same",
};

// How a held-out problem changed by the run's metric, or nothing if either episode has no value.
function changeOf(first, last, run) {
  const [before, after] = [first, last].map((episode) => valueOf(episode, run));
  if (before === undefined || after === undefined) return [];
  if (run.metric === "accuracy") return [[["wrong", "fixed"], ["broken", "right"]][before][after]];
  return [Math.abs(after - before) < 1e-12 ? "same" : after > before ? "higher" : "lower"];
}

const stepsOf = (run) => run.episodes.filter((name) => name.startsWith("step-")).map((name) => +name.slice(5));
const scoresOf = (run) => Object.keys(SCORES).filter((name) => run.episodes.includes(name));

let opening = 0;

async function open(changes, readGroups) {
  const mine = ++opening;
  try {
    const groups = await readGroups();
    if (mine !== opening) return;
    Object.assign(view, changes, { groups, chosen: null });
    drawBrowser();
    for (const plot of plots.values()) plot.redraw(false);
  } catch (error) {
    complain(error.message);
  }
}

// A report may lack the step, and then the nearest is shown.
function openStep(run, wanted, following = false) {
  const steps = stepsOf(run);
  if (!steps.length) return scoresOf(run).length ? openPairs(run, following) : (byId("browser").hidden = true);
  const step = steps.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));
  return open({ run, step, paired: false, following }, async () => {
    const episodes = await source.episodes(run.path, `step-${String(step).padStart(6, "0")}`);
    return [...Map.groupBy(episodes, (e) => e.group).values()].map((episodes) => ({ episodes, tags: episodes.map((e) => classOf(e, run)) }));
  });
}

function openPairs(run, following = false) {
  return open({ run, paired: true, following }, async () => {
    const scores = await Promise.all(scoresOf(run).map(async (name) =>
      (await source.episodes(run.path, name)).map((episode) => ({ ...episode, caption: SCORES[name] }))));
    return [...Map.groupBy(scores.flat(), (e) => e.group).values()].map((episodes) => {
      const [first, last] = [episodes[0], episodes.at(-1)], tags = [classOf(last, run)];
      if (scores.length > 1) tags.push(...changeOf(first, last, run));
      if (run.suspects?.includes(last.problem.id)) tags.push("suspect");
      return { episodes, tags, captions: episodes.map((e) => e.caption) };
    });
  });
}

function stepNote(m) {
  if (!m) return "This step has not finished.";
  if (m.reward === null) return `The data's own replies, with a loss of ${plain(m.loss ?? NaN)}.`;
  if (m.skipped && m.loss === undefined) return "The gradient was not finite, so the update was skipped.";
  if (!m.grad_norm) return "No signal: every group's rewards were equal, so there was no gradient and the weights did not move.";
  const lead = `${m.useful_groups} of ${m.groups} groups taught, with a gradient norm of ${plain(m.grad_norm)}.`;
  return `${lead} The loss was ${+m.loss.toFixed(3)}; near 0 is normal while there is a gradient. Click a curve to see another step.`;
}

function controls() {
  const { run, step, paired } = view, steps = stepsOf(run), at = steps.indexOf(step);
  const move = (label, to) => Object.assign(button(null, () => openStep(run, to), label), { disabled: to === undefined });
  const which = el("select", "", shownRuns().map((other) => Object.assign(el("option", "", other.name), { selected: other.path === run.path })));
  which.ariaLabel = "Run";
  which.onchange = () => (paired && scoresOf(shownRuns()[which.selectedIndex]).length ? openPairs : (other) => openStep(other, step))(shownRuns()[which.selectedIndex]);
  return el("div", "", el("h2", "", "Episodes"), shownRuns().length > 1 && which,
    steps.length > 0 && [move("‹", steps[at - 1]), button(!paired, () => openStep(run, step), `Step ${step || steps[0]}`), move("›", steps[at + 1])],
    scoresOf(run).length > 0 && button(paired, () => openPairs(run), "Before and after")).children;
}

function drawBrowser() {
  const choose = (changes) => () => {
    Object.assign(view, changes, { following: false });
    drawBrowser();
  };
  const tags = view.groups.flatMap((group) => group.tags), names = { ...CHANGES, ...CLASSES };
  if (!tags.includes(view.filter)) view.filter = "";
  const groups = view.groups.filter((group) => !view.filter || group.tags.includes(view.filter));
  const standing = (e) => (view.run.metric === "accuracy" ? classOf(e, view.run) : e.reward);
  if (!groups.includes(view.chosen)) view.chosen = groups.find((g) => new Set(g.episodes.map(standing)).size > 1) ?? groups[0];

  byId("browser").hidden = false;
  byId("controls").replaceChildren(...controls());
  byId("note").textContent = view.paired ? "Held-out problems, solved greedily. The classes are those of the last score." : stepNote(view.run.metrics[view.step - 1]);
  byId("filters").replaceChildren(button(!view.filter, choose({ filter: "" }), "all"),
    ...Object.keys(names).filter((tag) => tags.includes(tag)).map((tag) =>
      button(view.filter === tag, choose({ filter: tag }), el("span", `dot ${tag}`), `${names[tag]} ${tags.filter((t) => t === tag).length}`)));
  const list = byId("groups"), scrolled = list.scrollTop;
  list.replaceChildren(...groups.map((group) => button(group === view.chosen, choose({ chosen: group }),
    el("div", "question", group.episodes[0].problem.question.slice(0, 200) || group.episodes[0].problem.id),
    group.episodes.map((e) => Object.assign(el("span", `dot ${classOf(e, view.run)}`), { title: CLASSES[classOf(e, view.run)] })))));
  list.scrollTop = scrolled;
  byId("group").replaceChildren(...(view.chosen ? groupPane(view.chosen, view.run) : []));
}
