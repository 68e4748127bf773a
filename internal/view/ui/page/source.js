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

// What has been read, by a name of the caller's: { value, error }, and how that came about.
const loaded = new Map();

// Returns what is there so far. A new subject is read at once. A new stamp says that the same subject has changed,
// and waits for a reading that is under way, which a live run could otherwise keep from ever ending.
// The old value stands until the new one is there, so that nothing flickers.
function load(name, subject, stamp, read) {
  if (!loaded.has(name)) loaded.set(name, {});
  const entry = loaded.get(name);
  if (entry.subject !== subject || (entry.stamp !== stamp && !entry.reading)) {
    const reading = Symbol(name);
    Object.assign(entry, { subject, stamp, reading });
    const isWanted = () => entry.reading === reading;
    const settle = (outcome) => {
      if (!isWanted()) return;
      Object.assign(entry, outcome, { reading: null });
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
