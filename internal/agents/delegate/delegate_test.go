package delegate

import (
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/toolbox"
	"github.com/rltool/rltool/rollout"
)

func TestTheSubAgentSeesOnlyItsTaskAndItsCallerOnlyASummary(t *testing.T) {
	call := func(name, arguments string) string {
		return `<tool_call>{"name": "` + name + `", "arguments": ` + arguments + `}</tool_call>`
	}
	long := strings.Repeat("Well. ", 200)
	script := [][2]string{ // how a prompt ends, and its reply
		{"[user]Secret question", call("delegate", `{"task": "Multiply"}`)},
		{"[user]Multiply", call("delegate", `{"task": "Again"}`) + call("calculator", `{"expression": "6*7"}`)},
		{"[tool]42", long}, {"Keep its result, names and numbers.", "It is 42."},
		{"[tool]It is 42.", call("delegate", `{"task": "Ramble"}`)}, {"[user]Ramble", "On and on..."},
		{"give it a smaller task", "42"},
	}
	var prompts []string
	policy := letters.New(t, func(prompt string) string {
		line := script[len(prompts)]
		if prompts = append(prompts, prompt); !strings.HasSuffix(prompt, line[0]+"[assistant]") {
			t.Errorf("%q does not end in %q", prompt, line[0])
		}
		return line[1]
	})
	available := toolbox.Available{Makers: map[string]kit.Maker{"delegate": Toolmaker}}
	a := testkit.Must(assembly.Open(t.Context(), assembly.Options{
		Available: available, Agent: "tool", Tools: "delegate,calculator", MaxTurns: 4,
	}))
	defer a.Close()
	runner := rollout.Runner{Agent: a, Policy: policy, Sampling: rollout.Sampling{MaxTokens: 9999}}
	episode := runner.Episode(t.Context(), dataset.Problem{Question: "Secret question"}, 0)
	if episode.Output != "42" || len(policy.Trained(t, episode)) != len(script) {
		t.Fatalf("%+v", episode)
	}
	if slices.ContainsFunc(prompts[1:4], func(p string) bool { return strings.Contains(p, "Secret") }) ||
		strings.Contains(prompts[6], "Well.") || !strings.Contains(prompts[2], `unknown tool "delegate"`) {
		t.Errorf("%q", prompts)
	}
}
