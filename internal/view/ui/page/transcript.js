// One group's episodes, side by side.

// How the update treated a turn's sampled tokens. With a KL term, tied episodes are trained too.
function treatmentOf(episode, turn) {
  if (episode.caption) return "";
  if (episode.taught !== undefined) return "held"; // each token has an advantage of its own
  const advantage = episode.turn_advantages?.[turn] ?? episode.advantage;
  if (advantage) return advantage > 0 ? "raised" : "lowered";
  return episode.run.kl && episode.algo !== "dpo" && episode.class !== "error" ? "held" : "";
}

// Returns "chosen" or "rejected" for an episode of a pair. The data has its chosen reply first.
function sideOf(episode, group) {
  if (episode.given) {
    const pair = group.episodes.filter((other) => other.caption === episode.caption);
    return pair.length === 2 ? ["chosen", "rejected"][pair.indexOf(episode)] : undefined;
  }
  if (episode.algo !== "dpo" || episode.caption || !episode.advantage) return undefined;
  return episode.advantage > 0 ? "chosen" : "rejected";
}

function marginsOf(group) {
  return [...Map.groupBy(group.episodes, (episode) => episode.caption)].flatMap(([caption, episodes]) => {
    const [chosen, rejected] = ["chosen", "rejected"].map((side) => episodes.find((e) => sideOf(e, group) === side));
    if (!chosen || !rejected) return [];
    if (!chosen.given) return [`Margin: ${signed(chosen.reward - rejected.reward)} in reward.`];
    if (chosen.rating !== undefined) return [`Margin ${caption}: ${signed(chosen.rating - rejected.rating)} in rating.`];
    if (chosen.logprob === undefined) return [];
    return [`Margin ${caption}: ${signed(chosen.logprob - rejected.logprob)} in logprob.`];
  });
}

// The grader reads every reply, but what it reads matters only where accuracy is measured.
const isGraded = (episode) => episode.run.metric === "accuracy" || "accuracy" in (episode.rewards ?? {});

function Message({ message, role, kind = "", content = message.content }) {
  return html`<div class="message ${kind}">
    <div class="role">${role}</div>
    ${message.thinking && html`<div class="text muted">${message.thinking}</div>`}
    <div class="text ${message.tool_failed ? "failed" : ""}">${content}</div>
    ${(message.tool_calls ?? []).map((call) => html`<div class="call text">
      ${`${call.name}(${call.arguments})`}${call.malformed && html`<div class="failed">${call.malformed}</div>`}
    </div>`)}
  </div>`;
}

function Transcript({ episode }) {
  const turns = episode.turns ?? [];
  const [head, span, tail] = (isGraded(episode) && episode.graded) || [];
  const graded = span && html`${head}<mark>${span}</mark>${tail}`;
  const gradedTurn = turns.findLastIndex((turn) => turn.reply.content === episode.output);

  const saidByUser = (after) => (episode.user_turns ?? []).filter((turn) => turn.after === after).map((turn) => turn.reply);
  const userBlocks = (after) => saidByUser(after).map((message) => html`
    <${Message} message=${message} role="simulated user · never trained" kind="simulated" />`);
  const inputBlock = (message, role) => (message.role === "tool"
    ? html`<${Message} message=${message} role="tool result" kind="tool" />`
    : html`<${Message} message=${message} role=${role} />`);
  // What follows a reply is shown there, and not again as the next turn's input.
  const isAmong = (shown, message) => shown.some((other) => other.content.trim() === message.content.trim());

  const turnBlocks = (turn, i) => {
    const shown = i === 0 ? [{ content: episode.problem.question }] : turns[i - 1].observation ?? [];
    const input = (turn.input ?? []).filter((message) => !isAmong([...saidByUser(i), ...shown], message));
    const observation = (turn.observation ?? []).filter((message) => message.content && !isAmong(saidByUser(i + 1), message));
    const treatment = treatmentOf(episode, i);
    const isTrained = treatment && turn.trained;
    const speaker = episode.given ? "reply" : turn.outside ? turn.model : "model";
    const role = `${speaker} · ${turn.tokens} tokens${isTrained ? ", trained" : ""}${turn.reply.cut_off ? ", cut off" : ""}`;
    const earned = `turn ${i + 1} earned ${turn.reward > 0 ? "+" : ""}${+turn.reward?.toPrecision(3)}`;
    return html`
      ${input.map((message) => inputBlock(message, message.role))}
      <${Message} message=${turn.reply} role=${role} kind=${isTrained ? `trained ${treatment}` : ""}
        content=${(i === gradedTurn && graded) || turn.reply.content} />
      ${userBlocks(i + 1)}
      ${observation.map((message) => inputBlock(message, "observation"))}
      ${!!turn.reward && html`<p class="earned ${turn.reward > 0 ? "higher" : "lower"}">${earned}</p>`}`;
  };
  const unjudged = episode.world?.unjudged;
  return html`
    ${userBlocks(0)}
    ${turns.map(turnBlocks)}
    ${unjudged && html`<p class="failed text">The environment could not judge the end: ${unjudged}</p>`}
    ${graded && gradedTurn < 0 && html`<${Message} message=${{}} role="graded" content=${graded} />`}`;
}

function Episode({ episode, group }) {
  const kind = classOf(episode);
  const value = valueOf(episode);
  const side = sideOf(episode, group);
  const outcome = kind === "answered" && value !== undefined ? `${episode.run.metric} ${+value.toFixed(3)}` : CLASSES[kind];
  const training = episode.algo === "dpo" ? side ?? "not in the pair" : `advantage ${signed(episode.advantage)}`;
  const parts = Object.entries(episode.rewards ?? {}).map(([name, part]) => `${name} ${+part.toFixed(2)}`);
  const objections = (episode.guards ?? []).filter((ruling) => ruling.verdict !== "allow");
  return html`<article class="episode ${kind} ${side ?? ""}">
    <h3>
      <span>${(episode.given && side) || outcome}</span>
      <span class="text">${episode.caption ?? (episode.given ? "" : training)}</span>
    </h3>
    ${parts.length > 0 && html`<p class="muted">reward ${+episode.reward.toFixed(3)}: ${parts.join(", ")}</p>`}
    ${episode.logprob !== undefined && html`<p class="muted">logprob ${plain(episode.logprob)}</p>`}
    ${episode.rating !== undefined && html`<p class="muted">rating ${plain(episode.rating)}</p>`}
    ${episode.taught !== undefined && html`<p class="muted">from the teacher ${signed(episode.taught)} a token</p>`}
    <${Transcript} episode=${episode} />
    ${objections.map(({ guard, on, verdict, reason }) => html`
      <p class="failed text">Guard ${guard}, on the ${on}: ${verdict}${reason && `, because ${reason}`}.</p>`)}
    ${isGraded(episode) && episode.answer && html`
      <p class="muted text">Read as ${episode.answer}, by the rule "${episode.rule}".</p>`}
    ${episode.error && html`<p class="failed text">${episode.error}</p>`}
  </article>`;
}

function Group({ group, onFollow }) {
  const [first] = group.episodes;
  return html`
    <p class="asked text">${first.problem.question}</p>
    <p class="bar">
      <span class="muted text">${first.problem.id}${first.problem.gold && ` · gold ${first.problem.gold}`}</span>
      <button onClick=${() => onFollow(first.problem.id)}>This problem through the run</button>
      ${marginsOf(group).map((margin) => html`<strong>${margin}</strong>`)}
    </p>
    <div class="episodes">${group.episodes.map((episode) => html`<${Episode} episode=${episode} group=${group} />`)}</div>
    <p class="muted key">
      ${isGraded(first) && !first.given && html`<mark>Marked</mark>${" is what the grader read. "}`}
      ${!first.caption && html`Trained tokens become <span class="trained raised">likelier</span> or${" "}
        <span class="trained lowered">less likely</span>. Prompts and tool results are never trained.`}
    </p>`;
}
