package retrieval

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/kits"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/rollout"
)

func update(t testing.TB, job Job) Report {
	return testkit.Must(Update(t.Context(), job, display.New(io.Discard)))
}

func embedder(t testing.TB, embed func(text string) []float32) embedding.Source {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		var data []any
		_ = json.NewDecoder(r.Body).Decode(&request)
		for i, text := range request.Input {
			data = append(data, map[string]any{"index": i, "embedding": embed(text)})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
	}))
	t.Cleanup(server.Close)
	return embedding.Source{Server: server.URL, Model: "scripted"}
}

func TestPassagesFollowHeadingsAndTopicsAndTheirChunksOverlap(t *testing.T) {
	var bees, ships string
	for i := range 14 {
		bees += fmt.Sprintf("Bees carry pollen to hive number %d in spring. ", i)
		ships += fmt.Sprintf("Ships bring coal into port by dock %d at night. ", i)
	}
	blocks := []document.Block{
		{Text: "Top", Level: 1}, {Text: "Sub", Level: 2}, {Text: bees + ships}, {Text: "Next", Level: 2},
		{Text: strings.Repeat("雨", 1500)},
	}
	parents := divide(blocks)
	if parents[0].Text != strings.TrimSpace(bees) || parents[1].Text != strings.TrimSpace(ships) ||
		parents[1].Heading != "Top > Sub" || parents[2].Heading != "Top > Next" {
		t.Errorf("%+v", parents[:3])
	}
	if chunks := parents[0].chunks; !strings.HasSuffix(chunks[0], strings.SplitAfter(chunks[1], ".")[0]) {
		t.Errorf("%q", chunks)
	}
	a, b := utf8.RuneCountInString(parents[2].Text), utf8.RuneCountInString(parents[3].Text)
	if a != maxPassageLength || a+b != 1500 {
		t.Errorf("unbroken text was cut into %d and %d", a, b)
	}
}

func TestIndexingAgainEmbedsOnlyWhatChangedAndSearchUsesBothRankings(t *testing.T) {
	var embedded atomic.Int32
	dir := testkit.WriteFolder(t, map[string]string{
		"car.md": "# Cars\nThe automobile is red.", "sub/code.txt": "Part XK-47 is broken.", "old.txt": "Soon gone.",
		"same.txt": "Touched.",
		"bad.docx": "no archive", "photo.png": "", ".git/a.md": "hidden",
	})
	job := Job{Dir: dir, Out: filepath.Join(t.TempDir(), "a #1.db"), Embedder: embedder(t, func(text string) []float32 {
		if text != "probe" {
			embedded.Add(1)
		}
		aboutCars := strings.Contains(text, "automobile") || strings.Contains(text, "vehicle")
		return map[bool][]float32{true: {1, 0}, false: {0, 1}}[aboutCars]
	})}
	r := update(t, job)
	if r.Indexed != 4 || r.Ignored != 1 || len(r.Skipped) != 1 || r.Skipped[0].File != "bad.docx" ||
		embedded.Swap(0) != 4 {
		t.Errorf("%+v", r)
	}
	_ = os.Remove(filepath.Join(dir, "old.txt"))
	_ = os.Chtimes(filepath.Join(dir, "same.txt"), time.Time{}, time.Unix(1, 0))
	_ = os.WriteFile(filepath.Join(dir, "car.md"), []byte("# Cars\nThe automobile is green."), 0o644)
	r = update(t, Job{Dir: dir, Out: job.Out})
	if r.Indexed != 1 || r.Unchanged != 2 || r.Removed != 1 || r.Chunks != 3 || embedded.Load() != 1 {
		t.Errorf("%+v, with %d embedded", r, embedded.Load())
	}
	kits.Begin(t, kits.Open(t, Toolmaker, job.Out+"?top=1", false), nil).Want(
		`{"query": "vehicle"}`, "[1] car.md > Cars\nThe automobile is green.",
		`{"query": "\"xk-47 NEAR( OR * broke"}`, "[1] sub/code.txt\nPart XK-47 is broken.",
		`{"query": " "}`, "Error: a query must have...",
	)
}

func TestAnIndexRemembersItsFolderAndEncoding(t *testing.T) {
	dir := testkit.WriteFolder(t, map[string]string{"a.txt": "caf\xe9"})
	job := Job{Dir: dir, Out: filepath.Join(t.TempDir(), "x.db")}
	refused := func(job Job, want string) {
		if _, err := Update(t.Context(), job, display.New(io.Discard)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(job, "could be read")
	for _, job.Encoding = range []string{"windows-1251", "windows-1252", ""} {
		_ = os.Chtimes(filepath.Join(job.Dir, "a.txt"), time.Time{}, time.Unix(1, 0))
		update(t, job)
	}
	refused(Job{Dir: testkit.WriteFolder(t, map[string]string{"b.txt": "tea"}), Out: job.Out}, "another --out")
	kits.Begin(t, kits.Open(t, Toolmaker, job.Out, false), nil).Want(`{"query": "cafe"}`, "[1] a.txt\ncafé")
}

type modelFunc func(prompt string) string

func (f modelFunc) Chat(_ context.Context, r rollout.Request) (rollout.Reply, error) {
	return rollout.Reply{Message: rollout.Message{Content: f(r.Messages[0].Content)}}, nil
}

func TestTheModelsRewordingsAreSearchedForToo(t *testing.T) {
	files := map[string]string{
		"a.txt": "Physicians rest.", "b.txt": "Surgeons nap.", "c.txt": "医生在休息", "d.txt": "서울은 크다",
	}
	job := Job{Dir: testkit.WriteFolder(t, files), Out: filepath.Join(t.TempDir(), "x.db")}
	update(t, job)
	model := modelFunc(func(prompt string) string {
		wantsPassage := strings.Contains(prompt, "passage")
		return map[bool]string{true: "Surgeons may.", false: "Surgeon queries:\n1. physician"}[wantsPassage]
	})
	results := map[string]string{
		"": "Nothing was found.", "?queries=2": "[1] a.txt\nPhysicians rest.", "?hyde": "[1] b.txt\nSurgeons nap.",
	}
	for options, want := range results {
		kits.Begin(t, kits.Open(t, Toolmaker, job.Out+options, false), model).Want(`{"query": "doctor"}`, want)
	}
	episode := kits.Begin(t, kits.Open(t, Toolmaker, job.Out, false), nil)
	episode.Want(`{"query": "医生"}`, "[1] c.txt...", `{"query": "서울"}`, "[1] d.txt...")
	refusals := map[string]string{
		job.Out + "?top=0": "from 1 to 20", job.Out + "?tpo=1": "top", "absent.db": "rltool index",
	}
	for argument, want := range refusals {
		if got := kits.Refusal(t, Toolmaker, argument); !strings.Contains(got, want) {
			t.Error(got)
		}
	}
}

func TestFusionByHand(t *testing.T) {
	if got := ranked(fuse([][]int64{{1, 2, 3}, {4, 3}})); !reflect.DeepEqual(got, []int64{3, 1, 4, 2}) {
		t.Error(got)
	}
}

func TestTheWorkersModelsFindAParaphrase(t *testing.T) {
	job := Job{
		Dir:      filepath.Join(testkit.Root(), "examples", "retrieval", "handbook"),
		Out:      filepath.Join(t.TempDir(), "x.db"),
		Embedder: embedding.Source{Model: embedding.DefaultModel}, Python: testkit.NeedPython(t),
	}
	update(t, job)
	episode := kits.Begin(t, kits.Open(t, Toolmaker, job.Out+"?top=1&rerank", false), nil)
	episode.Want(`{"query": "accommodation cost limit"}`, "[1] travel.html > Travel > Hotels...")
}
