package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestEachCauseOfNoRewardIsNamedWithATranscript(t *testing.T) {
	inProject(t)
	t.Setenv("RLTOOL_PYTHON", "none-is-needed")
	const call = `<tool_call>{"name": "calculator", "arguments": {"expression": "3+4"}}</tool_call>`
	for _, c := range []struct{ reply, flags, cause, remedy string }{
		{"", "", "were cut off", "--max-tokens, to 1024"},
		{call[:40] + "</tool_call>", "--tools calculator", "made a malformed tool call", "--algo sft,grpo"},
		{call, "--tools calculator", "had not finished at their last turn", "--max-turns, to 10"},
		{"I cannot tell.", "", "gave no answer", "--system"},
		{"3 + 4 = 8", "", "have wrong arithmetic", "--tools calculator"},
		{"4 + 4 = 8", "", "gave a wrong answer", "rltool data show"},
		{"7", "--reward format:never", "were answered, but the reward paid nothing", "--algo sft,grpo"},
	} {
		url := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) {
			if c.reply == "" {
				const cutOff = `{"choices": [{"finish_reason": "length", "message": {"content": "First of all"}}]}`
				return http.StatusOK, cutOff
			}
			return testkit.Say(c.reply)
		})
		out := rltool(t, exitFailed, "doctor --data sevens.jsonl --server "+url+" "+c.flags)
		contains(t, out.stdout, "ok       server", "32 of 32 episodes "+c.cause, c.remedy,
			"user       Q", "gold       7")
	}
	easy := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return testkit.Say("7") })
	said := rltool(t, 0, "doctor --data sevens.jsonl --server "+easy).stdout
	contains(t, said, "0% of 8 groups teach", "warning", "Use harder problems")
}

func TestDoctorNamesTheFix(t *testing.T) {
	withScriptedWorker(t)
	said := rltool(t, 0, "doctor").stdout
	contains(t, said, "ok       disk", "warning  python", "-m pip install trl==", "ok       model", "To forecast")
	contains(t, rltool(t, exitFailed, "doctor --python ./absent").stdout, "fault    python", "leave --python out")
	contains(t, rltool(t, exitFailed, "doctor --model dies-loading").stdout, "fault    python", "the scripted fault")
	locked := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) { return http.StatusUnauthorized, "who?" })
	contains(t, rltool(t, exitFailed, "doctor --server "+locked).stdout, "fault    server", "--key-env SERVER_KEY")
}

func TestDoctorForecastsARunAndKeepsNothing(t *testing.T) {
	withScriptedWorker(t)
	const doctor = "doctor --data sevens.jsonl --algo sft,grpo --steps 9 --model "
	forecast := decode(t, rltool(t, 0, doctor+"guesses --json").stdout)["forecast"].(map[string]any)
	has(t, forecast, map[string]any{"steps": 49, "memory_gb": 1.5, "groups": 16})
	if forecast["useful"].(float64) < 0.5 || forecast["seconds"].(float64) <= 0 {
		t.Errorf("got %v", forecast)
	}
	contains(t, rltool(t, exitFailed, doctor+"never-right").stdout, "for 49 steps", "no episode earned any reward")
	if entries := testkit.Must(os.ReadDir(".")); len(entries) != 1 {
		t.Errorf("left %v", entries)
	}
}

func TestDoctorExaminesTheRealEnvironment(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	out := rltool(t, 0, "doctor --model ./tiny").stdout
	if contains(t, out, "ok       python", "ok       model"); strings.Contains(out, "fault ") {
		t.Error(out)
	}
	said := rltool(t, exitFailed, "doctor --model ./tiny --data sevens.jsonl --memory 0.1").stdout
	contains(t, said, "fault    model", "a higher --memory")
}
