package memory

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/kits"
)

func TestScoresByHand(t *testing.T) {
	scores := map[float64]float64{
		episodicScore(0.5, recency(14*24*time.Hour), 1): 0.54, semanticScore(0.5, 1, 0.25): 0.585,
	}
	for got, want := range scores {
		if math.Abs(got-want) > 1e-9 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestEachKindIsFound(t *testing.T) {
	kits.Begin(t, kits.Open(t, Toolmaker, "", false), nil).Want(
		`{"action": "add", "subject": "Orla", "relation": "runs", "object": "the Mill"}`, "Remembered, with id 1.",
		`{"action": "add", "subject": "the mill", "relation": "stands in", "object": "Derry"}`,
		"Remembered, with id 2.",
		`{"action": "add", "subject": "Or", "relation": "owns", "object": "a goat"}`, "Remembered, with id 3.",
		`{"action": "update", "id": 1, "object": "the inn"}`, "Error: an update replaces the whole fact...",
		`{"action": "search", "text": "Where is Orla?"}`, "[id 1] Orla runs the Mill\n[id 2] the mill stands in Derry",
		`{"action": "add", "text": "photo of a red boat", "file": "17.jpg"}`, "Remembered, with id 4.",
		`{"action": "add", "text": "sold a red boat", "importance": 0.9}`, "Remembered, with id 5.",
		`{"action": "search", "text": "boats"}`, "[id 5] sold a red boat\n[id 4] photo of a red boat (file: 17.jpg)",
		`{"action": "search"}`, "[id 5] sold a red boat\n[id 4]...",
		`{"action": "search", "text": "boats", "kind": "attachment"}`, "[id 4] photo of a red boat (file: 17.jpg)",
		`{"action": "update", "id": 4, "text": "photo of a barge"}`, "Updated.",
		`{"action": "forget", "id": 5}`, "Forgotten.",
		`{"action": "search", "text": "boats"}`, "Nothing was found.",
		`{"action": "forget", "id": 5}`, "Error: no memory has the id 5...",
		`{"action": "add"}`, "Error: give the text",
	)
}

func TestWorkingMemoryIsBoundedUntilItIsConsolidated(t *testing.T) {
	b := bank{capacity: 2, lifetime: time.Hour, now: time.UnixMilli(0)}
	holds := func(want ...string) {
		t.Helper()
		var texts []string
		for _, it := range b.search(item{text: "fact"}) {
			texts = append(texts, it.text)
		}
		if !slices.Equal(texts, want) {
			t.Errorf("holds %q, want %q", texts, want)
		}
	}
	for i, importance := range []float64{0.8, 0.2, 0.5} {
		add := call{Action: "add", Kind: working, Text: fmt.Sprint("fact ", i), Importance: &importance}
		testkit.Must(b.apply(add, nil))
	}
	holds("fact 0", "fact 2")
	testkit.Must(b.apply(call{Action: "add", Text: "Fact 0."}, nil))
	if got := b.consolidate(); got != "Made episodic: 1. Merged: 1." {
		t.Error(got)
	}
	b.now = b.now.Add(1000 * time.Hour)
	testkit.Must(b.apply(call{Action: "add", Text: "fact 3"}, nil))
	holds("fact 3", "fact 0") // the newer one, though it matters less
}

func TestAFileKeepsAllThatAskAddsAndNothingOfAnEpisodes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my memory.db")
	var askers sync.WaitGroup
	for i := range 4 {
		e := kits.Begin(t, kits.Open(t, Toolmaker, path, true), nil)
		askers.Go(func() {
			e.Want(fmt.Sprintf(`{"action": "add", "text": "key %d'); DROP TABLE memories; --"}`, i), "Remembered...")
		})
	}
	askers.Wait()
	const search = `{"action": "search", "text": "key"}`
	kit := kits.Open(t, Toolmaker, path, false)
	first := kits.Begin(t, kit, nil)
	stored := first.Call(search)
	first.Want(`{"action": "forget", "id": 1}`, "Forgotten.", `{"action": "update", "id": 2, "text": "key"}`,
		"Updated.", `{"action": "add", "text": "key"}`, "Remembered, with id 5.")
	kits.Begin(t, kit, nil).Want(search, stored)
	kits.Begin(t, kits.Open(t, Toolmaker, path, false), nil).Want(search, stored)
	if strings.Count(stored, "DROP TABLE") != 4 {
		t.Errorf("stored %q", stored)
	}
	got := kits.Refusal(t, Toolmaker, testkit.WriteFile(t, "diary.txt", "Dear diary"))
	if !strings.Contains(got, "left as it is") {
		t.Error(got)
	}
}
