const percent = (x) => `${+(100 * x).toFixed(Math.abs(x) < 0.1 ? 1 : 0)}%`;
const signed = (x) => (x > 0 ? "+" : "") + +x.toFixed(2);

function plain(x) {
  if (x !== 0 && Math.abs(x) < 1e-3) return (+x.toPrecision(2)).toExponential();
  return `${+x.toPrecision(Math.abs(x) >= 1000 ? 6 : 3)}`;
}

// m is a line of metrics.jsonl. A step on the data's own replies has no reward.
const given = (m) => m.reward === null;
const sampled = (value) => (m) => (given(m) ? null : value(m));
const ofSteps = (value) => (run) => run.metrics.map((m) => [m.step, value(m)]);
const field = (name) => ofSteps((m) => m[name]);

// What a step's loss is of: "pairs", "imitation" or "policy".
function lossOf(m) {
  if (m.algo === "dpo" || m.algo === "rm") return "pairs";
  return given(m) || m.algo === "rft" ? "imitation" : "policy";
}

const loss = (kind) => ofSteps((m) => (lossOf(m) === kind ? m.loss : null));

// A metric is drawn if some run has it. With ifUsed, it must also be other than 0 somewhere.
const METRICS = [
  { title: "Accuracy", main: true, share: true, points: field("accuracy"),
    about: "Correct episodes in a step, by the gold. Each step has other problems, so read the trend." },
  { title: "Reward", main: true, points: field("reward"),
    about: "The weighted sum that training raises. If it rises while the metric falls, it is being gamed." },
  { title: "Imitation loss", main: true, points: loss("imitation"),
    about: "How unlikely the replies that it is to imitate are to the model. It should fall." },
  { title: "Preference loss", main: true, points: loss("pairs"),
    about: "It is 0.693 while the model prefers the chosen replies no more than at the start. It should fall." },
  { title: "Margin", main: true, points: field("margin"),
    about: "How far the chosen replies lead the rejected ones: in logprob gained, or in a reward model's rating. It should rise." },
  { title: "Pair accuracy", main: true, share: true, points: field("pair_accuracy"),
    about: "A step's pairs that the reward model had in the right order, before it learned from them. Guessing gives 50%." },
  { title: "Distance from the teacher", main: true, points: field("teacher_kl"),
    about: "How much likelier the model finds its own tokens than the teacher does, in nats a token. It should fall." },
  { title: "Useful groups", main: true, share: true, points: ofSteps(sampled((m) => m.useful_groups / m.groups)),
    about: "Groups whose rewards differ. Only these teach; near 0, the problems are too hard or too easy." },
  { title: "Gradient norm", main: true, points: field("grad_norm"),
    about: "The size of the update before --max-grad-norm clips it. Lasting spikes mean that --lr is too high." },
  { title: "Tool use", main: true, share: true, ifUsed: true, points: ofSteps(sampled((m) => m.tool_use)),
    about: "Episodes with a tool call. A fall to 0 means that the model has given its tools up." },
  { title: "Length", main: true, points: ofSteps(sampled((m) => m.mean_tokens)),
    about: "Sampled tokens in an episode. A step's time grows with them." },
  { title: "Entropy", main: true, points: ofSteps(sampled((m) => m.entropy)),
    about: "Doubt about the next token. Near 0 the model stops exploring; a steep rise is noise." },
  { title: "Cut off", share: true, points: ofSteps(sampled((m) => m.cut_off)),
    about: "Episodes that hit --max-tokens before they answered. Above 20%, raise it." },
  { title: "All correct", share: true, points: field("all_correct"),
    about: "Groups with no wrong episode, by the gold. Where accuracy is paid, many of them call for harder problems." },
  { title: "All wrong", share: true, points: field("all_wrong"),
    about: "Groups with no correct episode, by the gold. Where accuracy is paid, many of them call for easier problems, or SFT first." },
  { title: "Distinct episodes", share: true, points: ofSteps(sampled((m) => m.distinct)),
    about: "Episodes that differ from the others of their group. Copies cannot be compared." },
  { title: "Tool calls", ifUsed: true, points: ofSteps(sampled((m) => m.tool_calls)),
    about: "Calls in an episode. A climb without more reward means that the model is looping." },
  { title: "Malformed calls", share: true, ifUsed: true, points: field("malformed"),
    about: "Episodes that went wrong with a bad call. A rise often comes before a collapse." },
  { title: "Staleness", ifUsed: true, points: field("staleness"),
    about: "Versions by which a group lagged the learner. --staleness bounds it." },
  { title: "Dropped groups", ifUsed: true, points: field("dropped_groups"),
    about: "Groups that grew too old before they ended. If there are many, raise --staleness." },
  { title: "Errors", ifUsed: true, exact: true, points: field("errors"),
    about: "Episodes that the machinery failed. They are neither scored nor trained." },
  { title: "Policy loss", points: loss("policy"),
    about: "Near 0 is normal, as a group's advantages sum to 0; a teacher adds its distance. Look at the gradient norm instead." },
  { title: "KL distance", points: field("kl"), about: "How far the policy has moved from where it began, per token." },
  { title: "Clipped tokens", share: true, ifUsed: true, points: field("clipped"),
    about: "Tokens whose probability had already moved as far as one step allows." },
  { title: "Logprob gap", points: field("logprob_gap"),
    about: "How far the sampler and the learner disagree, per token. About 0.02 is usual in bf16." },
  { title: "Learning rate", exact: true, points: field("lr"), about: "--lr, after warm-up and decay." },
  { title: "Seconds", points: field("seconds"), about: "A step's time: sampling and update." },
  { title: "Memory", exact: true, points: field("memory_gb"), about: "Gigabytes that the worker held after the update. It should level off." },
];

const REWARD_PARTS = {
  length: "More for shorter episodes, and only for correct ones. Before weighting.",
  step: "More for steps that lead to the answer, and only for correct episodes. Before weighting.",
};

// Runs may be validated by different measures, and so may the stages of one.
function validationsOf(runs) {
  const figures = new Set(runs.flatMap((run) => run.validations.map((v) => v.figure)));
  return [...figures].map((figure) => ({
    title: `Validation ${figure}`, main: true, exact: true, share: ["accuracy", "pair_accuracy"].includes(figure),
    // A step may have been validated again, and then the later score counts.
    points: (run) => [...new Map(run.validations.filter((v) => v.figure === figure).map((v) => [v.step, v.score]))],
    about: "On the same unseen problems each time. It picks the checkpoint that becomes the result.",
  }));
}

function metricsOf(runs) {
  const namesIn = (key) => new Set(runs.flatMap((run) => run.metrics.flatMap((m) => Object.keys(m[key] ?? {}))));
  const parts = namesIn("rewards");
  parts.delete("accuracy");
  // Accuracy leads only where some run is judged by it.
  const byAccuracy = runs.some((run) => run.metric === "accuracy");
  const usual = METRICS.map((metric) => (metric.title === "Accuracy" ? { ...metric, main: byAccuracy } : metric));
  return usual.toSpliced(2, 0, ...validationsOf(runs)).concat([...parts].map((name) => ({
    title: `Reward: ${name}`, main: runs.some((run) => run.metric.replace(/^r:/, "") === name), points: ofSteps((m) => m.rewards?.[name]),
    about: REWARD_PARTS[name] ?? "The mean of this part of the reward, before weighting.",
  })), [...namesIn("logged")].map((name) => ({
    title: `Logged: ${name}`, points: ofSteps((m) => m.logged?.[name]),
    about: "The mean of what a reward function gave to log_metric.",
  })));
}
