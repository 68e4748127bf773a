package reward_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

// attempt answers a problem whose gold is 30, after calls written as "expression>result".
func attempt(text string, tokens int, calls ...string) reward.Attempt {
	turns := make([]rollout.Turn, len(calls)+1)
	for i, call := range calls {
		expression, result, _ := strings.Cut(call, ">")
		turns[i].Reply.ToolCalls = []rollout.ToolCall{{ID: fmt.Sprint(i), Arguments: expression}}
		turns[i+1].Input = []rollout.Message{
			{Role: rollout.RoleTool, ToolCallID: fmt.Sprint(i), Content: result, ToolFailed: result == "Error"},
		}
	}
	turns[len(calls)].Reply.Content, turns[len(calls)].Tokens = text, tokens
	episode := rollout.Episode{Output: text, Stop: rollout.StopAnswer, Turns: turns}
	return reward.Attempt{Episode: episode, Verdict: reward.Grade(text, "30")}
}

func TestEveryCorrectEpisodeOutranksEveryWrongOne(t *testing.T) {
	mix := testkit.Must(reward.Parse(trainer.Defaults().Reward, reward.Options{MaxTokens: 512}))
	rng := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		group := make([]reward.Attempt, 2+rng.IntN(7))
		for i := range group {
			answer, text := 29+rng.IntN(3), ""
			for value := answer - rng.IntN(7)*2; value < answer; value += 2 {
				text += fmt.Sprintf("%d + 2 = %d\n", value, value+2)
			}
			calls := slices.Repeat([]string{"5*6>30"}, rng.IntN(3))
			group[i] = attempt(fmt.Sprint(text, "#### ", answer), rng.IntN(3000), calls...)
		}
		var right, wrong []float64
		for i, score := range testkit.Must(mix.Score(t.Context(), dataset.Problem{}, group)) {
			if group[i].Correct {
				right = append(right, score.Reward)
			} else {
				wrong = append(wrong, score.Reward)
			}
		}
		if !grpo.Tied(wrong) || right != nil && wrong != nil && slices.Min(right) <= slices.Max(wrong) {
			t.Fatalf("correct episodes got %v, and wrong ones %v", right, wrong)
		}
	}
}

func TestLength(t *testing.T) {
	attempts := []reward.Attempt{attempt("30", 100), attempt("30", 900), attempt("5", 1)}
	got := testkit.Must(reward.Length(400).Score(t.Context(), dataset.Problem{}, attempts))
	if !slices.Equal(got, []float64{0.75, 0, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestStepPaysOnlyForStepsThatLeadToTheAnswer(t *testing.T) {
	const worked = "She has 4 * 6 = 24 eggs. Then 24 + 6 = 30.\n"
	for name, c := range map[string]struct {
		attempt reward.Attempt
		want    float64
	}{
		"bare":         {attempt("30", 1), 0},
		"worked":       {attempt(worked, 1), 0.5},
		"repeated":     {attempt(strings.Repeat(worked, 9), 1), 0.5},
		"padded":       {attempt("Step 1: think.\n\n\nStep 2: 1 + 1 = 2\n7 * 7 = 49\n"+worked+"30 * 1 = 30", 1), 0.5},
		"chained":      {attempt(`\frac{48}{2} = 24 and 24 + 2 * 3 = 24 + 6 = 30`, 1), 0.5},
		"capped":       {attempt("1+1=2\n2*2=4\n4*2=8\n8*2=16\n16-1=15\n15*2=30", 1), 1},
		"wrong":        {attempt("4 * 6 = 24\n24 + 7 = 31", 1), 0},
		"tools":        {attempt("30", 1, "4*6>24", "4*6>24", "1+1>2", "24+>Error", "24+6>30"), 0.5},
		"echoing tool": {attempt("30", 1, "30>30"), 0},
		"other tool":   {attempt("30", 1, "eggs>A box has thirty.", "eggs>A box has thirty."), 0.25},
	} {
		got := testkit.Must(reward.Step().Score(t.Context(), dataset.Problem{}, []reward.Attempt{c.attempt}))
		if got[0] != c.want {
			t.Errorf("%s: got %v, want %v", name, got[0], c.want)
		}
	}
}

type fixed []float64

func (f fixed) Score(context.Context, dataset.Problem, []reward.Attempt) ([]float64, error) {
	return f, nil
}

func TestMix(t *testing.T) {
	score := func(own fixed) ([]reward.Score, error) {
		mix := reward.Mix{
			{Name: "accuracy", Weight: 2, Reward: reward.Accuracy()}, {Name: "own", Weight: 0.5, Reward: own},
		}
		return mix.Score(t.Context(), dataset.Problem{ID: "p7"}, []reward.Attempt{attempt("30", 1), attempt("5", 1)})
	}
	got := testkit.Must(score(fixed{1, 3}))
	if got[0].Reward != 2.5 || got[1].Reward != 1.5 || got[1].Parts["own"] != 3 {
		t.Errorf("got %+v", got)
	}
	for words, own := range map[string]fixed{"1 scores for 2": {1}, "NaN": {1, math.NaN()}, "Inf": {math.Inf(1), 1}} {
		_, err := score(own)
		if err == nil || !strings.Contains(err.Error(), "reward own, on problem p7") ||
			!strings.Contains(err.Error(), words) {
			t.Errorf("%v gave %v", own, err)
		}
	}
}

func TestOverlongFallsOverTheLastFifth(t *testing.T) {
	mix := testkit.Must(reward.Parse("overlong", reward.Options{MaxTokens: 100}))
	for tokens, want := range map[int]float64{10: 0, 80: 0, 90: -0.5, 100: -1} {
		attempts := []reward.Attempt{attempt("5", tokens)}
		if got := testkit.Must(mix.Score(t.Context(), dataset.Problem{}, attempts)); got[0].Reward != want {
			t.Errorf("%d tokens earn %v, want %v", tokens, got[0].Reward, want)
		}
	}
}
