// The sentence above the episodes, which says what they are and what came of them.

function stepNote(run, step) {
  const m = run.metrics[step - 1];
  if (!(stepFile(step) in run.episodes)) {
    if (step === 0) return "Step 0 is the model before training, so it has no episodes to learn from.";
    if (!m) return `There is no step ${step}: the run has taken ${run.metrics.length}.`;
    const why = snapshot ? "this report left them out to stay small" : "their file is gone";
    return `The episodes of step ${step} are missing, since ${why}.`;
  }
  if (!m) return "This step has not finished.";
  if (m.skipped && m.loss === undefined) return "The gradient was not finite, so the update was skipped.";
  if (!m.grad_norm && !given(m)) {
    const why = m.algo === "rft" ? "no episode passed" : "every group's rewards were equal";
    return `No signal: ${why}, so there was no gradient and the weights did not move.`;
  }
  const loss = +(m.loss ?? NaN).toFixed(3);
  const norm = plain(m.grad_norm ?? 0);
  const taught = given(m) ? "" : `${m.useful_groups} of ${m.groups} groups taught, with a gradient norm of ${norm}. `;
  const margin = m.margin === undefined ? "" : ` The step's mean margin was ${signed(m.margin)} in ${m.algo === "rm" ? "rating" : "logprob"}.`;
  if (m.algo === "distill") return `${taught}The distance from the teacher was ${plain(m.teacher_kl ?? 0)} nats a token. It should fall.`;
  return taught + {
    pairs: `The loss was ${loss}. It starts at 0.693, and falls as the model comes to prefer the chosen replies.${margin}`,
    imitation: `The loss on ${given(m) ? "the data's own replies" : "the episodes that passed"} was ${loss}. It should fall.`,
    policy: `The loss was ${loss}; near 0 is normal while there is a gradient.`,
  }[lossOf(m)];
}

function noteOf(state, run, { view, step, other, groups }) {
  if (view === "step") return stepNote(run, step);
  if (view === "whole") {
    if (!state.problem && !state.search) return "Type a text, to find it in all of the run's episodes.";
    const subject = state.problem ? `the problem ${state.problem}` : "that text";
    const count = groups.length === MOST_FOUND ? `The first ${MOST_FOUND} groups` : "Every group";
    const scope = snapshot ? ", among the episodes that this report holds" : "";
    return groups.length ? `${count} with ${subject}${scope}, in the order of the run.` : `No episode has ${subject}${scope}.`;
  }
  if (other) {
    if (!groups.length) return `${run.name} and ${other.name} have no held-out problem in common.`;
    return `The ${groups.length} held-out problems that both have, in each run's last score. `
      + `Changes are from ${other.name} to ${run.name}.`;
  }
  if (!groups.length) return run.status === "running" ? "No episodes have ended yet." : "The run has no held-out episodes.";
  if (groups[0].episodes[0].given) return "The data's own held-out replies, and how likely the model finds them.";
  return "Held-out problems, solved greedily. The classes are those of the last score.";
}
