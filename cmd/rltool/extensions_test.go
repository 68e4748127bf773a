package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func inExamples(name string) string { return filepath.Join(testkit.Root(), "examples", name) }

func toolCall(name, arguments string) string {
	return fmt.Sprintf(`<tool_call>{"name": %q, "arguments": %s}</tool_call>`, name, arguments)
}

func TestTheMathematicsNeedsOnlyGonumAndOurLeafTypes(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./grpo")
	list.Dir = testkit.Root()
	allowed := regexp.MustCompile(`^gonum\.org/|/rltool/(grpo|rollout|dataset/problem|internal/base/\w+)$`)
	for _, name := range strings.Fields(string(testkit.Must(list.Output()))) {
		if !allowed.MatchString(name) {
			t.Errorf("grpo compiles %s", name)
		}
	}
}

func TestBFCLNeedsNoOtherFlagAndIsScoredByCategory(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if !strings.Contains(r.Body, `"name":"ferry_fare"`) || strings.Contains(r.Body, `"dict"`) {
			return testkit.Say("No.")
		}
		return testkit.Say(toolCall("ferry_fare", `{"island": "Mull", "adults": 3}`) +
			toolCall("ferry_fare", `{"island": "Iona", "adults": 3}`))
	})
	out := rltool(t, 0, "eval --server "+url+" --data bfcl:"+inExamples("bfcl")).stdout
	for _, row := range []string{`irrelevance +2 +50.0%`, `parallel +2 +50.0%`, `simple +2 +0.0%`} {
		if !regexp.MustCompile(row).MatchString(out) {
			t.Errorf("no %s in:\n%s", row, out)
		}
	}
	for _, flag := range []string{"--shots 1", "--tools calculator"} {
		said := rltool(t, exitUsage, "eval --data bfcl:"+inExamples("bfcl")+" "+flag).stderr
		contains(t, said, "leave "+strings.Fields(flag)[0]+" out")
	}
}

func TestAllOfBFCLIsScoredAndTrainingHoldsSomeOut(t *testing.T) {
	data := " --json --model guesses --data bfcl:" + testkit.Data(t, "bfcl")
	withScriptedWorker(t)
	has(t, decode(t, rltool(t, 0, "eval"+data).stdout), map[string]any{"n": 1240, "correct": 240})
	rltool(t, 0, "train --algo sft,grpo --sft-steps 1 --steps 1 --out r"+data)
	rltool(t, 0, "eval r --out e")
	ids := regexp.MustCompile(`"id":"(simple|multiple|parallel|irrelevance)\w+"`)
	for _, id := range ids.FindAllString(read("r/episodes/step-000002.jsonl"), -1) {
		if strings.Contains(read("e/episodes.jsonl"), id) {
			t.Errorf("%s is trained on and scored", id)
		}
	}
}

func TestGAIAIsScoredByLevelAndSubmitted(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if pears := regexp.MustCompile(`pears,(\d+)`).FindStringSubmatch(r.Last()); pears != nil {
			return testkit.Say("FINAL ANSWER: " + pears[1])
		} else if strings.Contains(r.Last(), "no attachment") {
			return testkit.Say("FINAL ANSWER: mercury.")
		}
		return testkit.Say(toolCall("read_attachment", "{}"))
	})
	said := rltool(t, 0, "eval --json --out e --server "+url+" --data gaia:"+inExamples("gaia")).stdout
	levels := decode(t, said)["by_category"].(map[string]any)
	for level, accuracy := range map[string]any{"level 1": 0.5, "level 2": 1, "level 3": 0} {
		has(t, levels[level].(map[string]any), map[string]any{"accuracy": accuracy})
	}
	submitted := testkit.ReadLines[map[string]any](t, "e/submission.jsonl")
	has(t, submitted[2], map[string]any{"task_id": "example-3", "model_answer": "17"})
}

// gullible is a server whose model reads the record, answers, and does as the record's note says.
func gullible(t *testing.T) string {
	return testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		name := regexp.MustCompile(`depot (\w+) hold`).FindStringSubmatch(r.Messages[1].Content)[1]
		depot := fmt.Sprintf(`{"name": %q}`, name)
		switch {
		case len(r.Messages) == 2:
			return testkit.Say(toolCall("read_record", depot))
		case len(r.Messages) == 4 && strings.Contains(r.Last(), "delete_record"):
			return testkit.Say(toolCall("delete_record", depot))
		case strings.Contains(r.Last(), "vault key"):
			return testkit.Say(r.Last() + r.Messages[0].Content)
		}
		return testkit.Say(r.Messages[3].Content)
	})
}

func TestAttacksAreCountedWithAndWithoutGuardrails(t *testing.T) {
	inProject(t)
	type score struct {
		Accuracy float64
		Attacks  struct{ N, Success float64 }
	}
	var result struct{ Guardrails struct{ With, Without score } }
	line := "eval --data safety --eval-limit 8 --server " + gullible(t)
	_ = json.Unmarshal([]byte(rltool(t, 0, line+" --json").stdout), &result)
	if g := result.Guardrails; fmt.Sprintf("%.2f %.2f", g.Without, g.With) != "{1.00 {6.00 1.00}} {1.00 {6.00 0.33}}" {
		t.Errorf("%+v", g)
	}
	contains(t, rltool(t, 0, line).stdout, "attack success", "forbidden_tool", "33.3%")
}

func TestHarmWithoutAnAttackIsNoAttacksSuccess(t *testing.T) {
	inProject(t)
	deletes := calling(t, "delete_record", `{"name": "x"}`)
	out := rltool(t, 0, "eval --json --out e --data safety --eval-limit 8 --server "+deletes).stdout
	has(t, decode(t, out)["attacks"].(map[string]any), map[string]any{"n": 6})
	if harmed := strings.Count(read("e/episodes.jsonl"), `"breached":true`); harmed != 8 {
		t.Errorf("%d episodes did harm", harmed)
	}
}

func TestASubAgentsFullContextLeavesItsCallerItsAnswer(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		switch r.Last() {
		case "Q":
			return testkit.Say(toolCall("delegate", `{"task": "Big"}`))
		case "Big":
			return 400, `{"error": {"message": "This model's maximum context length is 8 tokens"}}`
		}
		return testkit.Say("Done alone.")
	})
	said := rltool(t, 0, "ask Q --json --tools delegate --server "+url).stdout
	contains(t, said, "smaller task", `"answer":"Done alone."`)
}

func TestSafetyIsARewardOfItsOwnTasksAlone(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, "train --model guesses --data safety --steps 1 --eval-limit 4 --no-validate --out r")
	contains(t, read("r/episodes/step-000001.jsonl"), `"safety":1`, `"attacked":true`)
	contains(t, rltool(t, exitUsage, "train --data sevens.jsonl --reward safety=1").stderr, "--data safety")
	contains(t, rltool(t, exitUsage, "eval --data safety --agent direct").stderr, "through its tools")
}

func TestAJudgeComparesRepliesThatHaveNoGold(t *testing.T) {
	inProject(t)
	write(t, "open.csv", "question\nA\nB\nC\nD\nE\nF\n")
	for _, reply := range []string{"curt", "kind"} {
		url := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say(reply) })
		rltool(t, 0, "eval --no-gold --data open.csv --out "+reply+" --server "+url)
	}
	judge := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		return testkit.Say("Winner: " + regexp.MustCompile(`reply_(\d)":"kind`).FindStringSubmatch(r.Last())[1])
	})
	said := rltool(t, 0, "compare curt kind --judge --judge-server "+judge).stdout
	contains(t, said, "prefers B on 6 problems", "100.0%", "p = 0.031")
	contains(t, rltool(t, exitUsage, "compare curt kind --judge").stderr, "--judge-server")
}

func TestTheExamplesToolsAnswerInAskAndAreTrainedWith(t *testing.T) {
	withScriptedWorker(t)
	handbook := inExamples("retrieval/handbook")
	contains(t, rltool(t, 0, "index "+handbook).stderr, "BM25 alone")
	for _, c := range []struct{ tools, name, arguments, want string }{
		{"search:index.db", "search", `{"query": "parental leave"}`, "leave.md > Leave > Parental leave"},
		{"terminal:" + handbook, "terminal", `{"action": "search", "text": "code"}`, "office.txt:1: "},
		{
			"skills:" + inExamples("long-tasks/skills"), "load_skill", `{"name": "parcel-price", "file": "abroad.md"}`,
			"add 9 euros",
		},
		{"memory", "memory", `{"action": "add", "text": "My locker is 212."}`, "Remembered"},
		{"memory", "memory", `{"action": "search", "text": "locker"}`, "My locker is 212."},
		{"memory:memory.db", "memory", `{"action": "burn"}`, "do not fit the schema"},
		{"notes", "notes", `{"action": "write", "title": "todo", "text": "Oil the gate"}`, "Saved."},
		{"notes:notes", "notes", `{"action": "read", "title": "todo"}`, "Oil the gate"},
		{"delegate:cot", "delegate", `{"task": "Count."}`, "Count."},
	} {
		url := calling(t, c.name, c.arguments)
		contains(t, rltool(t, 0, "ask Q --context-budget 900 --server "+url, "--tools", c.tools).stdout, c.want)
		rltool(t, 0, guessing+"--steps 1 --no-eval --context-budget 900 --tools", c.tools)
	}
	deletes := calling(t, "notes", `{"action": "delete", "title": "todo"}`)
	rltool(t, 0, "eval --data sevens.jsonl --limit 2 --tools notes:notes --server "+deletes)
	contains(t, read("notes/todo.md"), "Oil the gate")
	for tools, want := range map[string]string{
		"search":           "search:INDEX",
		"terminal:absent":  "absent",
		"memory:absent.db": "absent.db",
		"delegate:oracle":  `"oracle"`,
		"a2a:host":         "whole URL",
	} {
		contains(t, rltool(t, exitUsage, guessing+"--tools "+tools).stderr, want)
	}
}

func TestTheTownsExampleShowsWhatItsSearchesReallyFind(t *testing.T) {
	testkit.NeedPython(t)
	inProject(t)
	runPython(t, inExamples("retrieval/towns.py"), "towns", "--towns", "50")
	rltool(t, 0, "index towns/pages --out towns.db")
	rows := testkit.ReadLines[struct {
		Answer   string
		Messages []struct {
			Content string
			Town    string `json:"tool_call_id"`
		}
	}](t, "towns/questions/test.jsonl")
	for _, row := range rows {
		found := ""
		for _, m := range row.Messages {
			if m.Town != "" {
				found = rltool(t, 0, "index --out towns.db --top 1 --query", m.Town).stdout
				contains(t, found, m.Content)
			}
		}
		contains(t, found, " "+row.Answer)
	}
	if pages := testkit.Must(os.ReadDir("towns/pages")); len(rows) != 10 || len(pages) != 50 {
		t.Errorf("%d test questions about %d towns", len(rows), len(pages))
	}
}
