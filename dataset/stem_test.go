package dataset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// Each row has # replaced by its number.
func numberedRows(t *testing.T, count int, row string) string {
	var rows strings.Builder
	for i := range count {
		rows.WriteString(strings.ReplaceAll(row, "#", fmt.Sprint(i)) + "\n")
	}
	return testkit.WriteFile(t, "rows.jsonl", rows.String())
}

func TestARowIsKnownHoweverItIsRead(t *testing.T) {
	const chat = `{"messages": [{"role": "user", "content": "Q#"}, {"role": "assistant", "content": "1", ` +
		`"reasoning": "Hm."},` +
		`{"role": "user", "content": "R"}, {"role": "assistant", "content": "2", "weight": 0}]}`
	for row, readings := range map[string][]Options{
		`{"question": "Q#", "options": ["x", "y"], "table": "T", "answer": "A"}`: {
			{}, {Rules: FirstRules}, {Prompt: "Pick: {question} {options}"}, {Map: "question=table+question"},
			{Rules: FirstRules, Prompt: "{question}!"},
		},
		`{"question": "Which is true?", "options": ["x#", "y"], "answer": "A"}`: {
			{}, {Prompt: "Pick: {question} {options}"}, {Map: "question=options+question"},
		},
		`{"riddle": "What has # legs?", "place": "farm", "key": "1"}`: {
			{Map: "question=riddle,answer=key"}, {Map: "question=riddle,answer=key", Rules: FirstRules},
			{Map: "question=place+riddle,answer=key"}, {Map: "answer=key", Prompt: "Guess: {riddle}"},
		},
		`{"question": "Classify.", "review": "R#", "answer": "1"}`: {
			{Prompt: "{question} {review}"}, {Prompt: "{review}?"},
		},
		chat: {{}, {Rules: FirstRules}, {Prompt: "{messages} Be brief."}},
	} {
		path := numberedRows(t, 20, row)
		for _, first := range readings {
			all := testkit.Must(Open(t.Context(), path, first)).whole
			trained, fingerprint := Known{}, Fingerprinter(all)
			for _, p := range all[:10] {
				trained[fingerprint(p)] = true
			}
			for _, second := range readings {
				if second.Rules == FirstRules && second.Prompt == "" && first.Rules != FirstRules {
					continue // no run goes back to earlier rules
				}
				for i, p := range testkit.Must(Open(t.Context(), path, second)).whole {
					if trained.Has(p) != (i < 10) {
						t.Fatalf("row %d of %s, trained as %+v, is known as %+v: %v", i, row, first, second,
							trained.Has(p))
					}
				}
			}
		}
	}
}

func TestARowIsKnownWhenItsPromptSaysLess(t *testing.T) {
	path := numberedRows(t, 3, `{"question": "Classify.", "review": "R#", "answer": "1"}`)
	trained := NewKnown(testkit.Must(Open(t.Context(), path, Options{Prompt: "{question} {review}"})).whole[:1])
	if !trained.Has(testkit.Must(Open(t.Context(), path, Options{})).whole[0]) {
		t.Error("the trained row looks new")
	}
}

func TestAFirstReleasesMappedQuestionIsStillKnown(t *testing.T) {
	path := numberedRows(t, 3, `{"intro": "I#", "question": "Q#", "answer": "1"}`)
	options := Options{Map: "question=intro+question", Rules: FirstRules}
	trained := NewKnown(testkit.Must(Open(t.Context(), path, options)).whole[:1])
	options.Rules, options.Prompt = LatestRules, "Solve {question}"
	if got := testkit.Must(Open(t.Context(), path, options)).whole; !trained.Has(got[0]) || trained.Has(got[1]) {
		t.Error("the trained row is not told from the others")
	}
}

func TestASetThatWasWrittenFromAFileOverlapsWithIt(t *testing.T) {
	path := numberedRows(t, 3, `{"question": "Q#", "options": ["x", "y"], "answer": "A"}`)
	read := testkit.Must(Open(t.Context(), path, Options{})).whole
	written := []Problem{{Question: "Q1\nA. x\nB. y"}}
	if len(Overlap(read, written)) != 1 || len(Overlap(written, read)) != 1 {
		t.Error("the same prompt is taken for another problem")
	}
}
