package main

import (
	"database/sql"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// embeddings puts texts about tea apart from all others, as the stored index's model did.
var embeddings = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	var data []any
	for i, text := range request.Input {
		vector := []int{0, 1}
		if strings.Contains(text, "Tea") || strings.Contains(text, "drink") {
			vector = []int{1, 0}
		}
		data = append(data, map[string]any{"index": i, "embedding": vector})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
})

// asAnotherUser gives the test settings of its own, and with them another signing key.
func asAnotherUser(t *testing.T) {
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
}

func editIndex(t *testing.T, statement string, args ...any) {
	t.Helper()
	db := testkit.Must(sql.Open("sqlite", "index.db"))
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), statement, args...); err != nil {
		t.Fatal(err)
	}
}

// refusedEverywhere wants each use of index.db to be refused, with the file unchanged.
func refusedEverywhere(t *testing.T) {
	t.Helper()
	before := read("index.db")
	for _, line := range []string{
		"index --query drink", "index docs",
		"ask Q --model guesses --tools search:index.db", "ask Q --model guesses --tools memory:index.db",
	} {
		contains(t, rltool(t, exitUsage, line).stderr, "rltool index --out index.db --embed-server URL")
	}
	if read("index.db") != before {
		t.Error("a refused command changed the file")
	}
}

func withDocuments(t *testing.T) {
	withScriptedWorker(t)
	asAnotherUser(t)
	t.Chdir(testkit.WriteFolder(t, map[string]string{"docs/tea.md": "# Tea\nTea is served at three.\n"}))
	t.Setenv("OPENAI_API_KEY", "openais-key")
	t.Setenv("OPENAI_BASE_URL", "")
}

func TestAnEmbeddingServerGetsOnlyItsOwnKey(t *testing.T) {
	withDocuments(t)
	server := serveWithKey(t, "", embeddings)
	index := "index docs --query drink --embed-model scripted --embed-server " + server.url
	rltool(t, 0, index)
	if got := server.takeKeys(); got != "" {
		t.Errorf("the server got %q", got)
	}
	lacksAll(t, "the refusal", rltool(t, exitUsage, index+"?key=hunter2 --key-env MINE").stderr, "hunter2")
	contains(t, rltool(t, exitUsage, index+" --key-env MINE").stderr, "$MINE")
	contains(t, rltool(t, exitUsage, "index docs --key-env MINE").stderr, "--embed-server")

	t.Setenv("OPENAI_BASE_URL", server.url+"/v1")
	rltool(t, 0, "index --query drink")
	contains(t, server.takeKeys(), "openais-key")
}

func TestAFilesKeyIsUsedOnlyByTheUserWhoNamedIt(t *testing.T) {
	withDocuments(t)
	t.Setenv("MINE", "my-key")
	server := serveWithKey(t, "my-key", embeddings)
	named := " --embed-server " + server.url + " --key-env MINE"
	rltool(t, 0, "index docs --embed-model scripted"+named)
	contains(t, rltool(t, 0, "index docs --query drink").stdout, "served at three")
	rltool(t, 0, "ask Q --model guesses --tools memory:index.db")
	lacksAll(t, "the index", read("index.db"), "my-key")
	server.takeKeys()

	editIndex(t, "UPDATE settings SET embed_key_env = 'OPENAI_API_KEY'")
	refusedEverywhere(t)
	editIndex(t, "UPDATE settings SET embed_key_env = 'MINE'")
	asAnotherUser(t)
	refusedEverywhere(t)
	if got := server.takeKeys(); got != "" {
		t.Errorf("the server got %q", got)
	}
	contains(t, rltool(t, 0, "index"+named).stdout, "now embeds with scripted")
	contains(t, rltool(t, 0, "index --query drink").stdout, "served at three")
}

// The release of format 1 wrote the stored file, with two documents and a memory. It is never to be written again.
func TestAnIndexOfFormatOneOpensWhole(t *testing.T) {
	withDocuments(t)
	write(t, "index.db", read(filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "index-format-1.db")))
	server := serveWithKey(t, "", embeddings)
	isWhole := func() {
		t.Helper()
		before := read("index.db")
		contains(t, rltool(t, 0, "index --top 1 --query drink").stdout, "Tea is served at three.")
		contains(t, rltool(t, 0, "index --top 1 --query garage").stdout, "The garage closes at nine.")
		model := calling(t, "memory", `{"action": "search", "text": "locker"}`)
		contains(t, rltool(t, 0, "ask Q --tools memory:index.db --server "+model).stdout, "My locker is number 212.")
		if read("index.db")[60:64] != before[60:64] { // where SQLite keeps user_version
			t.Error("reading the file changed its format")
		}
	}
	editIndex(t, "UPDATE settings SET embed_server = ?", server.url)
	isWhole()

	// The test's own server stands for another machine, under an address that is not loopback.
	editIndex(t, "UPDATE settings SET embed_server = ?", strings.Replace(server.url, "127.0.0.1", "0.0.0.0", 1))
	refusedEverywhere(t)

	t.Setenv("MINE", "my-key")
	rltool(t, 0, "index --key-env MINE --embed-server "+server.url)
	isWhole()
	keys := server.takeKeys()
	contains(t, keys, "my-key")
	lacksAll(t, "what the server got", keys, "openais-key")
}
