// Where the page's data comes from: the server, or the snapshot in a report.

const snapshot = JSON.parse(document.getElementById("snapshot").textContent);

// A server that is suspended takes a request, and never answers.
const LISTING_TIMEOUT_MS = 3000;

async function ask(route, query, signal) {
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const server = {
  runs: () => ask("runs", {}, AbortSignal.timeout(LISTING_TIMEOUT_MS)),
  overview: (path) => ask("run", { path }),
  episodes: (path, episodes) => ask("run", { path, episodes }),
  filesThatMayHold: (path, text) => ask("run", { path, text }),
};

const report = {
  runs: async () => snapshot.runs,
  overview: async (path) => snapshot.overviews[path],
  episodes: async (path, name) => snapshot.episodes[path][name],
  filesThatMayHold: async (path) => Object.keys(snapshot.episodes[path]),
};

const source = snapshot ? report : server;

// What has been read, by a name of the caller's: { stamp, value, error }.
const loaded = new Map();

// Returns what is there so far, and reads it again if the stamp is new. Until then the old value stands, so that
// nothing flickers.
function load(name, stamp, read) {
  if (!loaded.has(name)) loaded.set(name, {});
  const entry = loaded.get(name);
  if (entry.stamp !== stamp) {
    entry.stamp = stamp;
    const isWanted = () => entry.stamp === stamp;
    const settle = (outcome) => {
      if (!isWanted()) return;
      Object.assign(entry, outcome);
      drawSoon();
    };
    read(isWanted).then((value) => settle({ value, error: null }), (error) => settle({ error }));
  }
  return entry;
}

function retryFailures() {
  for (const entry of loaded.values()) {
    if (entry.error) entry.stamp = null;
  }
}
