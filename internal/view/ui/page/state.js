// The page's one state is in its address, so a reload, the back button and a link all show the same.

// Preact sets whatever is put into this markup as text, so nothing that a model wrote is ever parsed.
const html = htm.bind(preact.h);
const { useEffect, useLayoutEffect, useRef, useState } = preactHooks;

const DEFAULTS = {
  // The run whose episodes are shown, and which of them: those of a "step", the "held-out" ones, or the "whole" run's.
  of: "",
  view: "step",
  // With no step, the page follows the run.
  step: "",
  group: "",
  filter: "",
  search: "",
  // The id of the problem that the whole run is searched for, and the run that held-out episodes are set against.
  problem: "",
  against: "",
  smoothing: "0.2",
  more: "",
  // A column of the table, with "-" before it for a falling order.
  sort: "",
};

// `runs` has the paths of those that are drawn. One that is taken away leaves a gap, so the others keep their colours.
function currentState() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { ...DEFAULTS, ...Object.fromEntries(fields), runs: fields.getAll("run") };
}

function addressOf(state) {
  const fields = new URLSearchParams(state.runs.map((path) => ["run", path]));
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    if (String(state[name]) !== usual) fields.set(name, state[name]);
  }
  return `#${fields}`;
}

// go makes a change that the back button undoes, and adjust one that it passes over.
function go(changes) {
  history.pushState(null, "", addressOf({ ...currentState(), ...changes }));
  draw();
}

function adjust(changes) {
  history.replaceState(null, "", addressOf({ ...currentState(), ...changes }));
  draw();
}
