package dataset

import (
	"encoding/json"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestColumnsWithoutGoldHoldNoAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		row     string
		options Options
		want    string
	}{
		"the usual names": {
			row:  `{"question": "Q", "answer": "7", "solution": "3+4", "stock": 7}`,
			want: `{"stock":7}`,
		},
		"columns that --map names": {
			row:     `{"q": "Q", "total": "7", "steps": "3+4", "reason": "late"}`,
			options: Options{Map: "question=q,answer=total,solution=steps"},
			want:    `{"reason":"late"}`,
		},
		"verl's layout": {
			row: `{"prompt": "Q", "reward_model": {"ground_truth": "7"}, ` +
				`"extra_info": {"answer": "3+4", "orders": [{"id": 1, "correctTotal": 7}]}}`,
			want: `{"extra_info":{"orders":[{"id":1}]}}`,
		},
		"a programming problem": {
			row:     `{"text": "Q", "test_list": ["assert f()"], "challenge_test_list": ["assert g()"], "level": 1}`,
			options: Options{GoldOptional: true},
			want:    `{"level":1}`,
		},
		"columns that only a reward reads": {
			row:     `{"question": "Q", "Expected State": {}, "test_cases": [], "gold_sql": "", "marigold": 1}`,
			options: Options{GoldOptional: true},
			want:    `{"marigold":1}`,
		},
	} {
		source := testkit.Must(Open(t.Context(), testkit.WriteFile(t, "rows.jsonl", c.row), c.options))
		if got := testkit.Must(json.Marshal(source.whole[0].ColumnsWithoutGold())); string(got) != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAListOfCasesIsNotTakenForAsserts(t *testing.T) {
	row := `{"question": "Q", "test_list": [{"input": 1, "output": 2}]}`
	source := testkit.Must(Open(t.Context(), testkit.WriteFile(t, "rows.jsonl", row), Options{GoldOptional: true}))
	if p := source.whole[0]; p.Tests != nil || p.Question != "Q" {
		t.Errorf("it is read as %+v", p)
	}
}
