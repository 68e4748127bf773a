package gaia

import (
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
)

func TestTheGoldPicksTheRule(t *testing.T) {
	for gold, answers := range map[string]map[string]bool{
		"17": {
			"17": true, "17.0": true, "$17": true, "1_7": true, "1.7e1": true, "17 km": false, "0x11": false,
			"seventeen": false,
		},
		"50":         {"50%": true, "0.5": false},
		"1000":       {"1,000": true},
		"1,000":      {"1000": false, "1, 0": true},
		"St. Ives":   {"st ives": true, "STIVES!": true, "the St. Ives": false},
		"café":       {"Café": true, "cafe": false},
		"pears; 3.5": {"Pears, $3.50": true, "3.5, pears": false, "pears., 3.5": false, "pears, 3.5, 1": false},
	} {
		for answer, want := range answers {
			episode := rollout.Episode{Output: "FINAL ANSWER: x\nNo.\n**FINAL ANSWER:** " + answer + "\n"}
			if got := grade(dataset.Problem{Gold: gold}, episode); got.Correct != want || got.Strict != want {
				t.Errorf("%q against %q: %+v", answer, gold, got)
			}
		}
	}
}

func TestMetadataKeepsItsAnswersAsWritten(t *testing.T) {
	source := testkit.Must(open(testkit.WriteFolder(t, map[string]string{"2023/validation/metadata.jsonl": `
{"task_id": "a", "Question": "Q1", "Level": "2", "Final answer": "1,000", "file_name": "gone.png", ` +
		`"Annotator Metadata": {"Steps": "1"}}
{"task_id": "b", "Question": "Q2", "Level": 3, "Final answer": "?", "file_name": ""}`})))
	p := testkit.Must(source.Problems("", ""))
	if p[0].Gold != "1,000" || p[0].Category != "level 2" || p[1].Gold != "" || p[1].Category != "level 3" ||
		!strings.Contains(source.Notices[0], "gone.png") {
		t.Errorf("%+v, %v", p, source.Notices)
	}
	escaping := map[string]string{
		"metadata.jsonl": `{"task_id": "a", "Question": "Q", "Level": 1, "file_name": "../secret"}`,
	}
	_, err := open(testkit.WriteFolder(t, escaping))
	if err == nil || !strings.Contains(err.Error(), "same folder") {
		t.Errorf("got %v", err)
	}
}
