// Reads the groups of episodes that the page's state asks for. A group is { key, episodes, tags }, and each of its
// episodes is shown with the run that it is of.

const SCORES = { before: "before", sft: "after SFT", after: "after" };
// A search of the whole run stops at this many groups.
const MOST_FOUND = 200;

const CLASSES = {
  correct: "correct",
  wrong_arithmetic: "wrong arithmetic",
  wrong_otherwise: "wrong otherwise",
  no_answer: "no answer",
  cut_off: "cut off",
  malformed_call: "malformed call",
  error: "error",
  given: "from the data",
  ungraded: "no gold",
  answered: "answered",
};

// What groups can be filtered by.
const TAGS = {
  missed: "not correct",
  suspect: "suspect",
  fixed: "fixed",
  broken: "broken",
  right: "still right",
  wrong: "still wrong",
  higher: "scored higher",
  lower: "scored lower",
  same: "scored the same",
  ...CLASSES,
};

// Right and wrong are by the gold's text, so they say nothing of a run that another metric judges.
function classOf(episode) {
  if (episode.given) return "given";
  const wentAmiss = ["error", "cut_off", "malformed_call"].includes(episode.class);
  if (episode.run.metric !== "accuracy" && !wentAmiss) return "answered";
  return !episode.problem.gold && episode.class.startsWith("wrong") ? "ungraded" : episode.class;
}

// An episode's value by its run's metric, if it has one.
function valueOf(episode) {
  const { metric } = episode.run;
  if (episode.given || episode.class === "error") return undefined;
  if (metric === "accuracy") return episode.problem.gold ? +episode.correct : undefined;
  return metric === "reward" ? episode.reward : episode.rewards?.[metric.replace(/^r:/, "")];
}

function tagsOf(episode) {
  const isWrong = episode.run.metric === "accuracy" && valueOf(episode) === 0;
  return isWrong ? ["missed", classOf(episode)] : [classOf(episode)];
}

// How a held-out problem changed by the metric, or nothing if the two episodes cannot be compared.
function changeOf(first, last) {
  const [before, after] = [first, last].map(valueOf);
  if (before === undefined || after === undefined || first.run.metric !== last.run.metric) return [];
  if (last.run.metric === "accuracy") return [[["wrong", "fixed"], ["broken", "right"]][before][after]];
  if (Math.abs(after - before) < 1e-12) return ["same"];
  return [after > before ? "higher" : "lower"];
}

function mentions(episode, search) {
  const messages = (episode.turns ?? []).flatMap((turn) => [...turn.input ?? [], turn.reply, ...turn.observation ?? []]);
  const calls = messages.flatMap((message) => message.tool_calls ?? []).flatMap((call) => [call.name, call.arguments]);
  const texts = [episode.problem.id, episode.problem.question, episode.error, ...calls];
  texts.push(...messages.flatMap((message) => [message.content, message.thinking]));
  return texts.some((text) => text?.toLowerCase().includes(search.toLowerCase()));
}

const stepFile = (step) => `step-${String(step).padStart(6, "0")}`;
const scoresOf = (run) => Object.keys(SCORES).filter((name) => name in run.episodes);

function stepsOf(run) {
  return Object.keys(run.episodes).filter((name) => name.startsWith("step-")).map((name) => +name.slice(5));
}

// Says when in a run a file's episodes ran: a label, and a number to sort by.
function timeOf(file, run) {
  const [kind, number] = file.split("-");
  if (kind === "step") return { label: `step ${+number}`, order: +number };
  if (kind === "validation") return { label: `validation after step ${+number}`, order: +number + 0.1 };
  const order = { before: -1, sft: (stagesOf(run)[1]?.from ?? Infinity) - 0.5 }[file] ?? Number.MAX_VALUE;
  return { label: `held out, ${SCORES[file] ?? file}`, order };
}

// A caption marks an episode that was not trained on.
async function readEpisodes(run, file, caption) {
  const episodes = (await source.episodes(run.path, file)) ?? [];
  const algo = run.metrics[+file.slice("step-".length) - 1]?.algo ?? run.algo.split(",").at(-1);
  return episodes.map((episode) => ({ ...episode, run, algo, caption }));
}

async function groupsOfFile(run, file) {
  const { label } = timeOf(file, run);
  const episodes = await readEpisodes(run, file, file.startsWith("step-") ? undefined : label);
  return [...Map.groupBy(episodes, (episode) => episode.group)].map(([place, group]) => (
    { key: String(place), episodes: group, tags: group.flatMap(tagsOf) }));
}

// Sets each problem's episodes from several scores side by side. A score is { run, file, caption }.
async function groupsOfScores(scores, inAll) {
  const files = await Promise.all(scores.map(({ run, file, caption }) => readEpisodes(run, file, caption)));
  // Two runs' data may give one id to different problems.
  const problemOf = ({ problem }) => `${problem.id}\n${problem.question}`;
  const byProblem = files.map((episodes) => Map.groupBy(episodes, inAll ? problemOf : (episode) => episode.group));
  return [...byProblem[0] ?? []].flatMap(([problem, [first]]) => {
    const found = byProblem.map((groups) => groups.get(problem)).filter(Boolean);
    if (inAll && found.length < scores.length) return [];
    const last = found.at(-1).at(-1);
    const tags = [...tagsOf(last), ...found.length > 1 ? changeOf(first, last) : []];
    if (last.run.suspects?.includes(last.problem.id)) tags.push("suspect");
    return [{ key: String(first.group), episodes: found.flat(), tags }];
  });
}

async function groupsOfWholeRun(run, { problem, search }, isWanted) {
  const isFound = (episode) => (problem ? episode.problem.id === problem : mentions(episode, search));
  const files = await source.filesThatMayHold(run.path, problem || search);
  const groups = [];
  for (const file of files.toSorted((a, b) => timeOf(a, run).order - timeOf(b, run).order)) {
    if (groups.length >= MOST_FOUND || !isWanted()) break;
    for (const group of await groupsOfFile(run, file)) {
      const label = timeOf(file, run).label;
      if (group.episodes.some(isFound)) groups.push({ ...group, key: `${file}/${group.key}`, label });
    }
  }
  return groups.slice(0, MOST_FOUND);
}

// Returns what the state asks for of a run: its subject, a stamp that changes with its files, and a way to read it.
function requestOf(state, run, other, step) {
  const stampOf = (of, files) => [of.path, of.metric, of.suspects, files.map((file) => [file, of.episodes[file]])];
  if (state.view === "whole") {
    const read = async (isWanted) => (state.problem || state.search ? groupsOfWholeRun(run, state, isWanted) : []);
    const subject = [state.problem, state.problem || state.search];
    return { view: "whole", subject, stamp: stampOf(run, Object.keys(run.episodes)), read };
  }
  if (state.view === "step" && step !== undefined) {
    const file = stepFile(step);
    const read = async () => (file in run.episodes ? groupsOfFile(run, file) : []);
    return { view: "step", step, subject: step, stamp: [stampOf(run, [file]), run.metrics[step - 1]?.algo], read };
  }
  const lastScore = (of) => scoresOf(of).slice(-1).map((file) => ({ run: of, file, caption: `${of.name}, ${SCORES[file]}` }));
  const ownScores = scoresOf(run).map((file) => ({ run, file, caption: SCORES[file] }));
  const scores = other ? [...lastScore(other), ...lastScore(run)] : ownScores;
  const read = async () => (other && scores.length < 2 ? [] : groupsOfScores(scores, !!other));
  const stamp = scores.map((score) => stampOf(score.run, [score.file]));
  return { view: "held-out", other, subject: other?.path, stamp, read };
}
