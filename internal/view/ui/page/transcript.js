const CLASSES = {
  correct: "correct", wrong_arithmetic: "wrong arithmetic", wrong_otherwise: "wrong otherwise", no_answer: "no answer",
  cut_off: "cut off", malformed_call: "malformed call", error: "error", given: "from the data", ungraded: "no gold", answered: "answered",
};

// Right and wrong are by the gold's text, so they say nothing of a run that another metric judges.
function classOf(episode, run) {
  if (episode.given) return "given";
  if (run.metric !== "accuracy" && !["error", "cut_off", "malformed_call"].includes(episode.class)) return "answered";
  return !episode.problem.gold && episode.class.startsWith("wrong") ? "ungraded" : episode.class;
}

// An episode's value by the run's metric, if it has one.
function valueOf(episode, run) {
  if (episode.given || episode.class === "error") return undefined;
  if (run.metric === "accuracy") return episode.problem.gold ? +episode.correct : undefined;
  return run.metric === "reward" ? episode.reward : episode.rewards?.[run.metric.replace(/^r:/, "")];
}

const signed = (x) => (x > 0 ? "+" : "") + +x.toFixed(2);

// How the update treated the episode's sampled tokens. With a KL term, tied episodes are trained too.
function treatmentOf(episode, run) {
  if (episode.advantage) return episode.advantage > 0 ? "raised" : "lowered";
  return run.kl && !run.algo.endsWith("dpo") && episode.class !== "error" ? "held" : "";
}

function messageBlock(message, role, className, content = message.content) {
  const calls = (message.tool_calls ?? []).map((call) =>
    el("div", "call text", `${call.name}(${call.arguments})`, call.malformed && el("div", "failed", call.malformed)));
  return el("div", `message ${className}`, el("div", "role", role), el("div", `text ${message.tool_failed ? "failed" : ""}`, content), calls);
}

function transcriptOf(episode, treatment) {
  const turns = episode.turns ?? [], graded = episode.graded && [episode.graded[0], el("mark", "", episode.graded[1]), episode.graded[2]];
  const last = turns.findLastIndex((turn) => turn.reply.content === episode.output);
  const userTurns = (after) => (episode.user_turns ?? []).filter((turn) => turn.after === after);
  const userBlocks = (after) => userTurns(after).map((turn) => messageBlock(turn.reply, "simulated user · never trained", "simulated"));
  // What follows a reply is shown there, and not again as the next turn's input.
  const repeats = (message, shown) => shown.some((other) => other.content.trim() === message.content.trim());
  const said = (after) => userTurns(after).map((turn) => turn.reply);
  const inputBlock = (m, role) => messageBlock(m, m.role === "tool" ? "tool result" : role, m.role === "tool" ? "tool" : "");
  const blocks = turns.flatMap((turn, i) => {
    const trained = treatment && turn.trained;
    const input = (turn.input ?? []).filter((m) => (i > 0 || m.content !== episode.problem.question) && !repeats(m, [...said(i), ...turns[i - 1]?.observation ?? []]));
    const role = `${episode.given ? "reply" : turn.outside ? turn.model : "model"} · ${turn.tokens} tokens${trained ? ", trained" : ""}${turn.reply.cut_off ? ", cut off" : ""}`;
    return [
      ...input.map((m) => inputBlock(m, m.role)),
      messageBlock(turn.reply, role, trained ? `trained ${treatment}` : "", i === last && graded ? graded : turn.reply.content),
      ...userBlocks(i + 1),
      ...(turn.observation ?? []).filter((m) => m.content && !repeats(m, said(i + 1))).map((m) => inputBlock(m, "observation")),
      ...turn.reward ? [el("p", `earned ${turn.reward > 0 ? "higher" : "lower"}`, `turn ${i + 1} earned ${turn.reward > 0 ? "+" : ""}${+turn.reward.toPrecision(3)}`)] : [],
    ];
  });
  blocks.unshift(...userBlocks(0));
  if (episode.world?.unjudged) blocks.push(el("p", "failed text", `The environment could not judge the end: ${episode.world.unjudged}`));
  if (graded && last < 0) blocks.push(messageBlock({}, "graded", "", graded));
  return blocks;
}

// A caption stands for a held-out episode, which is never trained.
function episodeCard(episode, run, caption) {
  const parts = Object.entries(episode.rewards ?? {}).map(([name, value]) => `${name} ${+value.toFixed(2)}`);
  const kind = classOf(episode, run), value = valueOf(episode, run);
  const title = kind === "answered" && value !== undefined ? `${run.metric} ${+value.toFixed(3)}` : CLASSES[kind];
  return el("article", `episode ${kind}`,
    el("h3", "", el("span", "", title), el("span", "", caption ?? (episode.given ? "" : `advantage ${signed(episode.advantage)}`))),
    parts.length > 0 && el("p", "muted", `reward ${+episode.reward.toFixed(3)}: ${parts.join(", ")}`),
    transcriptOf(episode, caption ? "" : treatmentOf(episode, run)),
    (episode.guards ?? []).filter((r) => r.verdict !== "allow").map((r) => el("p", "failed text", `Guard ${r.guard}, on the ${r.on}: ${r.verdict}, because ${r.reason}.`)),
    episode.answer && el("p", "muted text", `Read as ${episode.answer}, by the rule "${episode.rule}".`),
    episode.error && el("p", "failed text", episode.error));
}

function groupPane(group, run) {
  const { problem } = group.episodes[0];
  const key = el("p", "muted key", el("mark", "", "Marked"), " is what the grader read. ", !group.captions && [
    "The advantage compares an episode with its group: trained tokens become ", el("span", "trained raised", "likelier"), " or ",
    el("span", "trained lowered", "less likely"), ". Prompts and tool results are never trained."]);
  return [
    el("p", "asked text", problem.question),
    el("p", "muted text", problem.id, problem.gold && ` · gold ${problem.gold}`),
    el("div", "episodes", group.episodes.map((episode, i) => episodeCard(episode, run, group.captions?.[i]))),
    key,
  ];
}
