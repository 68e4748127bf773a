package bfcl

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/testkit"
)

var replyFiles = flag.String("replies", "",
	"stored episodes of BFCL evaluations, with commas between, to check against bfcl-eval")

type judged struct {
	ID     string `json:"id"`
	Native bool   `json:"native"`
	Text   string `json:"text"`
	Passes bool   `json:"passes"`
}

// upstream returns bfcl-eval's verdicts on the replies, or without any on mutated answers.
func upstream(t *testing.T, replies []judged) []judged {
	python, data, packages := testkit.NeedPython(t), testkit.Data(t, "bfcl"), t.TempDir()
	install := exec.Command(testkit.NeedProgram(t, "uv"), "pip", "install", "--python", python, "--no-deps", "--target",
		packages, "bfcl-eval==2026.3.23")
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var lines bytes.Buffer
	for _, reply := range replies {
		_ = json.NewEncoder(&lines).Encode(reply)
	}
	cmd := exec.Command(python, "testdata/upstream.py", data)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "PYTHONPATH="+packages), &lines, t.Output()
	return testkit.ReadLines[judged](t, testkit.WriteFile(t, "verdicts.jsonl", string(testkit.Must(cmd.Output()))))
}

func TestTheCheckerAgreesWithBFCLEvalOnMutatedAnswers(t *testing.T) {
	verdicts, problems, passed := upstream(t, nil), map[string]dataset.Problem{}, 0
	for _, p := range problemsIn(t, testkit.Data(t, "bfcl"), native) {
		problems[p.ID] = p
	}
	for _, v := range verdicts {
		if got := grade(problems[v.ID], saying(v.Text), mode(v.Native)).Correct; got != v.Passes {
			t.Errorf("%s: %s passes: %v, and in bfcl-eval: %v", v.ID, v.Text, got, v.Passes)
		} else if got {
			passed++
		}
	}
	if t.Logf("%d of %d pass", passed, len(verdicts)); len(verdicts) != 24_800 || passed < 5000 || passed > 20_000 {
		t.Error("the mutations do not try both sides")
	}
}

func TestTheCheckerAgreesWithBFCLEvalOnAModelsReplies(t *testing.T) {
	if *replyFiles == "" {
		t.Skip("give -replies")
	}
	var replies []judged
	for path := range strings.SplitSeq(*replyFiles, ",") {
		for _, o := range testkit.ReadLines[eval.Outcome](t, path) {
			last := o.Turns[len(o.Turns)-1].Reply
			reply := judged{o.Problem.ID, o.Problem.Benchmark == "bfcl", last.Content, o.Correct}
			if reply.Native {
				var calls []string
				for _, c := range last.ToolCalls {
					calls = append(calls, "{"+jsonText(c.Name)+": "+c.Arguments+"}")
				}
				reply.Text = "[" + strings.Join(calls, ", ") + "]"
			}
			replies = append(replies, reply)
		}
	}
	for i, v := range upstream(t, replies) {
		if v.Passes != replies[i].Passes {
			t.Errorf("%s: %s passes: %v, and in bfcl-eval: %v", v.ID, v.Text, replies[i].Passes, v.Passes)
		}
	}
	t.Logf("%d replies", len(replies))
}
