package dataset

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestGSM8KHasTheSameGoldsInEveryLayout(t *testing.T) {
	want := testkit.Must(Open(t.Context(), testkit.Data(t, "gsm8k/test.jsonl"), Options{})).whole
	for name, rows := range map[string]int{
		"gsm8k/test_socratic.jsonl": 1319, "gsm8k-parquet/verl_test.parquet": 1319,
		"gsm8k-parquet/messages_test.parquet": 1319,
		"gsm8k/model_solutions.jsonl":         660, "mgsm/mgsm_en.tsv": 250, "mgsm/mgsm_de.tsv": 250,
		"mgsm/mgsm_zh.tsv": 250,
	} {
		source, err := Open(t.Context(), testkit.Data(t, name), Options{})
		if err != nil || len(source.whole) != rows {
			t.Errorf("%s: %v", name, err)
			continue
		}
		for i, p := range source.whole {
			if p.Gold != want[i].Gold {
				t.Errorf("%s, problem %d: the gold is %q, want %q", name, i+1, p.Gold, want[i].Gold)
			}
		}
	}
}

func TestOtherPublicSetsLoadWithTheirOwnGolds(t *testing.T) {
	for _, c := range []struct {
		name, column string
		rows         int
	}{
		{"svamp/SVAMP.json", "Answer", 1000}, {"svamp/svamp.csv", "Answer", 1000},
		{"multiarith/MultiArith.json", "lSolutions", 600},
		{"multiarith/multiarith_alpaca.json", "answer", 600}, {"math500/test.jsonl", "answer", 500},
		{"messages/sample_math.jsonl", "answer", 10},
	} {
		source, err := Open(t.Context(), testkit.Data(t, c.name), Options{})
		if err != nil || len(source.whole) != c.rows {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		for _, p := range source.whole {
			raw := p.Columns.Get(c.column)
			if list, ok := raw.([]any); ok {
				raw = list[0]
			}
			written := strings.TrimSuffix(cellText(raw), ".0")
			respelled := strings.ContainsAny(written, `,.\/`) && isNumber(p.Gold)
			if p.Gold != written && !respelled || strings.Contains(p.Question, "number0") {
				t.Errorf("%s: %q has the gold %q for %q", c.name, p.Question, p.Gold, written)
			}
			if body := cellText(p.Columns.Get("Body")); body != "" {
				t.Errorf("%s: the body %q is not in the question", c.name, body)
			}
		}
	}
}

func TestSetsWithoutGoldsSayWhatTheyLack(t *testing.T) {
	refusals := map[string]string{
		"sharegpt/dummy_conversation.json": "no final answer",
		"bfcl/BFCL_v4_multiple.json":       "no column holds the answer",
	}
	for name, words := range refusals {
		if got := summary(t, testkit.Data(t, name), Options{}); !strings.Contains(got, words) {
			t.Errorf("%s: %.200s", name, got)
		}
		if got := summary(t, testkit.Data(t, name), Options{GoldOptional: true}); strings.HasPrefix(got, "error") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestParquetFromOtherWritersIsRefusedWithItsColumns(t *testing.T) {
	paths := testkit.Must(filepath.Glob(filepath.Join(testkit.Data(t, "parquet-testing"), "*.parquet")))
	for _, path := range paths {
		if got := summary(t, path, Options{}); !strings.Contains(got, "columns are: ") {
			t.Errorf("%.300s", got)
		}
	}
	allTypes := testkit.Data(t, "parquet-testing/alltypes_plain.parquet")
	got := summary(t, allTypes, Options{Map: "question=date_string_col,answer=float_col"})
	if !strings.Contains(got, ">0|03/01/09>1.1|") {
		t.Error(got)
	}
}
