"use strict";

const byId = (id) => document.getElementById(id);

// Children are appended as nodes or as text, so nothing that a model wrote is ever parsed.
function el(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

function button(pressed, onclick, ...children) {
  return Object.assign(el("button", "", ...children), { onclick, ariaPressed: pressed });
}

async function ask(route, query) {
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const snapshot = JSON.parse(byId("snapshot").textContent);

const source = {
  runs: async () => snapshot?.runs ?? ask("runs"),
  overview: async (path) => snapshot?.overviews[path] ?? ask("run", { path }),
  episodes: async (path, episodes) => snapshot?.episodes[path][episodes] ?? ask("run", { path, episodes }),
};

function complain(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}
