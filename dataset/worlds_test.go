package dataset_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
)

func forWorlds(t *testing.T, name, content string) *dataset.Source {
	t.Helper()
	if name != "" {
		name = testkit.WriteFile(t, name, content)
	}
	source, err := dataset.Open(t.Context(), name, dataset.Options{ForWorlds: true, GoldOptional: true})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func TestSeedsAreFarApartAndNoSplitSharesOne(t *testing.T) {
	source := forWorlds(t, "", "")
	var seeds []uint64
	for _, split := range source.Splits() {
		for _, p := range testkit.Must(source.Problems(split, "")) {
			seeds = append(seeds, rollout.WorldSeed(p))
		}
	}
	slices.Sort(seeds)
	for i := range len(seeds) - 1 {
		if seeds[i+1]-seeds[i] < 10000 || seeds[i+1] >= 1<<31 {
			t.Fatalf("the seed %d follows %d", seeds[i+1], seeds[i])
		}
	}
	train, test := testkit.Must(source.Problems("train", "")), testkit.Must(source.Problems("test", ""))
	row := testkit.Must(forWorlds(t, "a.jsonl", `{"seed": 10007}`).Problems("", ""))
	if dataset.Overlap(train, test) != nil || len(dataset.Overlap(row, test)) != 1 {
		t.Error("a problem is not known by its seed")
	}
}

func TestAnEnvironmentsRowsKeepEveryColumnAndShowOnlyTheirQuestion(t *testing.T) {
	const reply = `{"role": "assistant", "content": "a"}`
	const game = reply + `, {"role": "user", "content": "higher"}, ` + reply
	for _, c := range []struct{ file, rows, want string }{
		{"a.jsonl", `{"level": 2, "answer": "x", "goal": "secret"}`, `"" answer goal level seed 0`},
		{"a.jsonl", `{"question": "Go.", "context": "secret"}`, `"Go." context question seed 0`},
		{"a.jsonl", `{"prompt": [{"role": "user", "content": ""}], "n": 1}`, `"" n prompt seed 0`},
		{"a.jsonl", `{"seed": 3, "completion": [` + game + `]}`, `"" completion seed 3`},
		{"a.jsonl", `{"messages": [{"role": "user", "content": "Go."}, ` + game + `]}`, `"Go." messages seed 3`},
		{"a.csv", "level,seed\n1,5\n2,6\n", `"" level seed 0`},
	} {
		p := testkit.Must(forWorlds(t, c.file, c.rows+"\n").Problems("", ""))[0]
		got := fmt.Sprintf("%q", p.Question)
		for _, column := range p.Columns {
			got += " " + column.Name
		}
		if got += fmt.Sprint(" ", len(p.Work)); got != c.want {
			t.Errorf("%s gave %s, want %s", c.rows, got, c.want)
		}
	}
}

func TestRowsWithOnePromptAreToldApartByTheirColumns(t *testing.T) {
	// With 1 kind the rows only count episodes. With 20, a kind's rows must stay on one side.
	for _, kinds := range []int{1, 20} {
		var rows strings.Builder
		for i := range 100 {
			fmt.Fprintf(&rows, `{"prompt": "Play.", "word": "w%d"}`+"\n", i%kinds)
		}
		source := forWorlds(t, "a.jsonl", rows.String()).HoldOut(dataset.ChooseByContent)
		train, test := testkit.Must(source.Problems("train", "")), testkit.Must(source.Problems("test", ""))
		seeds, trainedWords := map[uint64]bool{}, map[any]bool{}
		for _, p := range train {
			trainedWords[p.Columns.Get("word")] = true
		}
		for _, p := range slices.Concat(train, test) {
			seeds[rollout.WorldSeed(p)] = true
		}
		leaks := slices.ContainsFunc(test, func(p dataset.Problem) bool { return trainedWords[p.Columns.Get("word")] })
		if len(test) < 5 || len(seeds) != 100 || dataset.Overlap(train, test) != nil || leaks != (kinds == 1) {
			t.Errorf("%d kinds: %d held out, %d seeds, leaks %v", kinds, len(test), len(seeds), leaks)
		}
	}
}
