package budget

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/internal/tools/kit"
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
			why := strings.Repeat("x", strings.Count(pages[turned], "雨")*2)
			return fmt.Sprintf(`<tool_call>{"name": "next", "arguments": {"n": %d, "why": %q}}</tool_call>`, turned,
				why)
		}
		return map[bool]string{true: "4471", false: "Lost."}[strings.Contains(prompt, "4471")]
	})
	next := kit.NewTool("next", "", "{}", func(context.Context, struct{}) (string, error) {
		turned++
		return pages[turned-1], nil
	})
	reader := testkit.Must(agent.New("tool", agent.Options{Tools: []rollout.Tool{next}, MaxTurns: 99}))
	runner := rollout.Runner{
		Agent: Wrap(reader, budget), Policy: policy, System: "Be brief.", Sampling: rollout.Sampling{MaxTokens: 9999},
	}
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
	rain := slices.Repeat([]string{strings.Repeat("rain ", 20)}, 12)
	pages := append([]string{"The lighthouse opens with the code 4471."}, rain...)
	episode, _ := read(t, 600, pages)
	last := len(episode.Turns) - 1
	seen := transcript(episode.Messages(last))
	if !strings.Contains(seen, "tool: "+pages[0]) || !strings.Contains(seen, summaryHeading+"Nothing yet.") ||
		episode.Turns[last].Parent < 0 {
		t.Errorf("turn %d, after %d, saw %s", last, episode.Turns[last].Parent, seen)
	}
}

func TestAnAgentsOwnLongPromptLosesItsMiddleToASummary(t *testing.T) {
	policy := letters.New(t, func(prompt string) string {
		if strings.Contains(prompt, "Write down briefly") {
			return "It is long."
		} else if strings.Contains(prompt, "It is long.") {
			return "Score: 9"
		}
		return strings.Repeat("雨 rain ", 250)
	})
	reflects := testkit.Must(agent.New("reflect", agent.Options{}))
	runner := rollout.Runner{Agent: Wrap(reflects, 400), Policy: policy, Sampling: rollout.Sampling{MaxTokens: 9999}}
	episode := runner.Episode(t.Context(), dataset.Problem{Question: question}, 0)
	seen := episode.Messages(len(episode.Turns) - 1)
	if episode.Stop != rollout.StopAnswer || tokens(seen[:len(seen)-1]...) > 400 ||
		!strings.Contains(transcript(seen), question) || !strings.HasSuffix(transcript(seen), "Score: 9\n") {
		t.Errorf("%s %s, after %s", episode.Stop, episode.Error, transcript(seen))
	}
}

func TestAQuestionOverTheBudgetIsNotCut(t *testing.T) {
	runner := rollout.Runner{Agent: Wrap(testkit.Must(agent.New("direct", agent.Options{})), 256)}
	tooLong := dataset.Problem{Question: strings.Repeat("word ", 200)}
	episode := runner.Episode(t.Context(), tooLong, 0)
	if !strings.Contains(episode.Error, "raise --context-budget to") {
		t.Errorf("%+v", episode)
	}
}
