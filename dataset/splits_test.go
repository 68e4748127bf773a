package dataset

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// splitsOf is each split with its questions, or the error. A source without splits has them under "all".
func splitsOf(t *testing.T, name string, options Options) string {
	source, err := Open(t.Context(), name, options)
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	list := func(label, split string) {
		for _, p := range testkit.Must(source.Problems(split, "")) {
			label += " " + p.Question
		}
		parts = append(parts, label)
	}
	for _, split := range source.Splits() {
		list(split+":", split)
	}
	if parts == nil {
		list("all:", "")
	}
	return strings.Join(parts, " | ")
}

// lettered gives each file one problem. The questions are a, b, c and so on.
func lettered(names string) map[string]string {
	files := map[string]string{}
	for i, name := range strings.Fields(names) {
		files[name] = fmt.Sprintf(`{"question": "%c", "answer": 1}`, 'a'+i)
		if strings.HasSuffix(name, ".gz") {
			files[name] = gzipped(files[name])
		}
	}
	return files
}

func TestFilesBecomeSplitsByTheirNames(t *testing.T) {
	// What the first rules give is what the first release gave.
	for _, c := range []struct{ names, want, byFirstRules string }{
		{"train.jsonl test.jsonl.gz", "test: b | train: a", "all: a"},
		{"train.jsonl.gz train.jsonl", "all: b", "all: b"},
		{"train.jsonl test2024.jsonl test2025.jsonl", "test2024: b | test2025: c | train: a", "test: b c | train: a"},
		{"train.jsonl test_2024.jsonl", "test: b | train: a", "test: b | train: a"},
		{"test.jsonl test_500.jsonl", "test: a | test_500: b", "all: a b"},
		{"train1.jsonl train2.jsonl train3.jsonl", "all: a b c", "all: a b c"},
		{"train.jsonl train2.jsonl", "all: a b", "all: a b"},
		{"train-09.jsonl train-10.jsonl train-11.jsonl", "all: a b c", "all: a b c"},
		{"train/0000.jsonl train/0001.jsonl test/0000.jsonl", "test: c | train: a b", "test: c | train: a b"},
		{"train.jsonl train/data.jsonl", "all: a", "all: a"},
		{"train.jsonl test.jsonl test_hard.jsonl output.jsonl", "test: b | test_hard: c | train: a",
			"test: b | train: a"},
		{"data/train-00000-of-00001.jsonl data/hard-00000-of-00001.jsonl", "hard: b | train: a", "all: a"},
		{"dev.jsonl validation.jsonl test.jsonl", "dev: a | test: c | validation: b", "several files"},
		{"easy.jsonl hard.jsonl.gz notes.txt", "easy: a | hard: b", "no file has train"},
		{"level1.csv level2.csv", "level1: a | level2: b", "no file has train"},
		{"part-1.jsonl part-2.jsonl", "all: a b", "no file has train"},
		{"en/train.jsonl de/train.jsonl", "several files", "several files"},
		{"train/a.jsonl train/b.jsonl", "several files", "several files"},
		{"en/sums.jsonl de/sums.jsonl", "name a file or a subfolder", "no file has train"},
	} {
		dir := testkit.WriteFolder(t, lettered(c.names))
		for rules, want := range map[int]string{LatestRules: c.want, FirstRules: c.byFirstRules} {
			got := splitsOf(t, dir, Options{Rules: rules})
			if got != want && (!strings.HasPrefix(got, "error: ") || !strings.Contains(got, want)) {
				t.Errorf("%s by rules %d: got %s, want %s", c.names, rules, got, want)
			}
		}
	}
}

func TestTheFirstRulesKeepAFoldersDigest(t *testing.T) {
	files := lettered("test.jsonl train.jsonl test_hard.jsonl validation.jsonl.gz")
	both := fmt.Sprintf("%x%x", sha256.Sum256([]byte(files["test.jsonl"])), sha256.Sum256([]byte(files["train.jsonl"])))
	source := testkit.Must(Open(t.Context(), testkit.WriteFolder(t, files), Options{Rules: FirstRules}))
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(both))); source.SHA256 != want {
		t.Errorf("got %s, want %s", source.SHA256, want)
	}
}

func TestASplitThatCannotBeReadFailsOnlyWhenAskedFor(t *testing.T) {
	files := lettered("train.jsonl test.jsonl")
	files["test_blind.jsonl"] = `{"question": "c"}`
	dir := testkit.WriteFolder(t, files)
	source := testkit.Must(Open(t.Context(), dir, Options{}))
	if !strings.Contains(strings.Join(source.Notices, "\n"), "test_blind is left out") {
		t.Errorf("got %q", source.Notices)
	}
	_, err := source.Problems("test_blind", Test)
	if err == nil || !strings.Contains(err.Error(), "no column holds the answer") {
		t.Errorf("got %v", err)
	}
	if testkit.Must(Open(t.Context(), dir, Options{GoldOptional: true})).SHA256 != source.SHA256 {
		t.Error("the digest depends on the options")
	}
}

func TestAnOnlySplitKeepsItsNameWhenAPartIsHeldOut(t *testing.T) {
	dir := testkit.WriteFolder(t, map[string]string{"cot-00000-of-00002.jsonl": twoRows})
	source := testkit.Must(Open(t.Context(), dir, Options{}))
	if len(testkit.Must(source.Problems("cot", Train))) != 2 {
		t.Error("the split is not all of the source")
	}
	if len(testkit.Must(source.HoldOut(ChooseByContent).Problems("cot", Train))) != 1 {
		t.Error("the split still has what is held out")
	}
	if !slices.Contains(source.Notices, "only 1 of the 2 shards of cot are there") {
		t.Errorf("got %q", source.Notices)
	}
}

// serveSet is a Hub with the set me/sums. It refuses any token but the one wanted, and returns a list of those it got.
func serveSet(t *testing.T, files map[string]string, wanted string) (tokens func() []string) {
	var lock sync.Mutex
	var seen, listing []string
	for name := range files {
		listing = append(listing, fmt.Sprintf(`{"rfilename": %q}`, name))
	}
	hub(t, func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		seen = append(seen, token)
		content, found := files[strings.TrimPrefix(r.URL.Path, "/datasets/me/sums/resolve/abc/")]
		switch {
		case token != wanted:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/datasets/me/sums":
			fmt.Fprintf(w, `{"sha": "abc", "siblings": [%s]}`, strings.Join(listing, ","))
		case found:
			fmt.Fprint(w, content)
		default:
			http.NotFound(w, r)
		}
	})
	variables := []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}
	for _, name := range variables {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", t.TempDir())
	return func() []string {
		lock.Lock()
		defer lock.Unlock()
		return slices.Clone(seen)
	}
}

func TestTheHubServesFilesAndAnySplit(t *testing.T) {
	serveSet(t, lettered("data/train.jsonl.gz data/hard.jsonl.gz more/100%#1.jsonl"), "")
	for name, want := range map[string]string{
		"hf:me/sums":                    "hard: b | train: a",
		"hf:me/sums/data/hard.jsonl.gz": "all: b",
		"hf:me/sums/more/100%#1.jsonl":  "all: c",
		"hf:me/sums/data/easy.jsonl":    `no file or folder "data/easy.jsonl"`,
		"hf:me/sums/../other":           "no name on the Hub",
	} {
		if got := splitsOf(t, name, Options{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	name := testkit.Must(Open(t.Context(), "hf:me/sums/data/hard.jsonl.gz", Options{})).Name
	if !strings.HasPrefix(name, "hf:") {
		t.Errorf("the source is named %s", name)
	}
}

func TestTheHubGetsTheSavedToken(t *testing.T) {
	for _, c := range []struct{ variable, value, wanted, sent string }{
		{"HF_TOKEN", "", "saved", "saved,saved"},
		{"HF_TOKEN", "given", "given", "given,given"},
		{"HF_TOKEN_PATH", testkit.WriteFile(t, "token", "moved"), "moved", "moved,moved"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", "", ","},
		{"HF_TOKEN", "", "", "saved,,"}, // the login has expired, and the set is public
	} {
		tokens := serveSet(t, lettered("train.jsonl"), c.wanted)
		t.Setenv("HF_HOME", testkit.WriteFolder(t, map[string]string{"token": "saved\n"}))
		t.Setenv(c.variable, c.value)
		got := splitsOf(t, "hf:me/sums", Options{})
		if sent := strings.Join(tokens(), ","); got != "all: a" || sent != c.sent {
			t.Errorf("%+v gave %s, and sent %q", c, got, sent)
		}
	}
}

func TestOfflineTheHubIsReadFromACache(t *testing.T) {
	tokens := serveSet(t, lettered("train.jsonl test.jsonl"), "")
	offline := func(name, want string) {
		t.Helper()
		t.Setenv("HF_HUB_OFFLINE", "1")
		before := len(tokens())
		if got := splitsOf(t, name, Options{}); !strings.Contains(got, want) || len(tokens()) != before {
			t.Errorf("%s: got %s after %d requests, want %s", name, got, len(tokens())-before, want)
		}
		t.Setenv("HF_HUB_OFFLINE", "")
	}
	offline("hf:me/sums", "no copy is cached")
	testkit.Must(Open(t.Context(), "hf:me/sums/train.jsonl", Options{}))
	offline("hf:me/sums/train.jsonl", "all: a")
	offline("hf:me/sums", "cannot fetch test.jsonl")
	testkit.Must(Open(t.Context(), "hf:me/sums", Options{}))
	offline("hf:me/sums", "test: b | train: a")

	theirs := lettered("datasets--me--other/snapshots/1/train.jsonl datasets--me--other/snapshots/2/train.jsonl")
	theirs["datasets--me--other/refs/main"] = "2"
	t.Setenv("HF_HUB_CACHE", testkit.WriteFolder(t, theirs))
	offline("hf:me/other", "all: b")
}

func TestASplitOfAnotherNameReportsItsUnusedColumns(t *testing.T) {
	dir := t.TempDir()
	row := []byte(`{"question": "How many?", "answer": 1, "scenery": "There is one tree on the hill."}`)
	for _, name := range []string{"easy.jsonl", "hard.jsonl"} {
		if err := os.WriteFile(filepath.Join(dir, name), row, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	source := testkit.Must(Open(t.Context(), dir, Options{}))
	if !slices.Equal(source.Unused, []string{"scenery"}) {
		t.Errorf("got %q, with the notices %q", source.Unused, source.Notices)
	}
}
