package budget

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

const question = "Which code opens the lighthouse?"

// read runs an agent that reads the pages in turn and then answers. Its summaries keep the word "4471".
func read(t *testing.T, budget int, pages []string) (rollout.Episode, []string) {
	turned := 0
	policy := letters.New(t, func(prompt string) string {
		switch {
		case strings.Contains(prompt, "Write down briefly"):
			return map[bool]string{true: "It is 4471.", false: "Nothing yet."}[strings.Contains(prompt, "4471")]
		case turned < len(pages):
			return fmt.Sprintf(`<tool_call>{"name": "next", "arguments": {"n": %d}}</tool_call>`, turned)
		}
		return map[bool]string{true: "4471", false: "Lost."}[strings.Contains(prompt, "4471")]
	})
	next := extension.NewTool("next", "", "{}", func(context.Context, struct{}) (string, error) { turned++; return pages[turned-1], nil })
	reader := testkit.Must(agent.New("tool", agent.Options{Tools: []rollout.Tool{next}, MaxTurns: 99}))
	runner := rollout.Runner{Agent: Wrap(reader, budget), Policy: policy, System: "Be brief.", Sampling: rollout.Sampling{MaxTokens: 999}}
	episode := runner.Episode(t.Context(), dataset.Problem{Question: question}, 0)
	return episode, policy.Trained(t, episode)
}

func TestEveryRequestFitsAndIsTrainedAsItWasSeen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		budget, pages := 256+random.IntN(500), make([]string, 4+random.IntN(8))
		for i := range pages {
			pages[i] = strings.Repeat([]string{"rain ", "雨 "}[i%2], 1+random.IntN(400))
		}
		pages[random.IntN(len(pages))] += "4471"
		episode, trained := read(t, budget, pages)
		if episode.Output != "4471" || len(trained) != len(episode.Turns) {
			t.Fatalf("within %d it answered %q, %s", budget, episode.Output, episode.Error)
		}
		for i := range episode.Turns {
			seen := episode.Messages(i)
			if seen = seen[:len(seen)-1]; tokens(seen...) > budget || !strings.Contains(transcript(seen), question) {
				t.Fatalf("within %d it saw %d tokens: %s", budget, tokens(seen...), transcript(seen))
			}
		}
	}
}

func TestARelevantResultOutlastsNewerOnesAndARewriteIsExtended(t *testing.T) {
	pages := append([]string{"The lighthouse opens with the code 4471."}, slices.Repeat([]string{strings.Repeat("rain ", 20)}, 12)...)
	episode, _ := read(t, 600, pages)
	last := len(episode.Turns) - 1
	seen := transcript(episode.Messages(last))
	if !strings.Contains(seen, "tool: "+pages[0]) || !strings.Contains(seen, summaryHeading+"Nothing yet.") || episode.Turns[last].Parent < 0 {
		t.Errorf("turn %d, after %d, saw %s", last, episode.Turns[last].Parent, seen)
	}
}

func TestAQuestionOverTheBudgetIsNotCut(t *testing.T) {
	runner := rollout.Runner{Agent: Wrap(testkit.Must(agent.New("direct", agent.Options{})), 256)}
	if episode := runner.Episode(t.Context(), dataset.Problem{Question: strings.Repeat("word ", 200)}, 0); !strings.Contains(episode.Error, "raise --context-budget to") {
		t.Errorf("%+v", episode)
	}
}
