package reward_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
)

func scoreTwo(t *testing.T, list string) ([]reward.Score, error) {
	mix := testkit.Must(reward.Parse(list, reward.Options{}))
	defer mix.Close()
	ctx := reward.WithTrainerState(t.Context(), reward.TrainerState{GlobalStep: 3, MaxSteps: 12})
	return mix.Score(ctx, problem, []reward.Attempt{attempt("a", 1), attempt("bcd", 1)})
}

func answering(t *testing.T, line string) string {
	return "cmd:sh '" + testkit.WriteFile(t, "mine.sh", "read -r l; echo '"+line+"'") + "'"
}

func TestAProgramMayNameItsParts(t *testing.T) {
	got, err := scoreTwo(t, answering(t, `{"scores": [{"a": 1, "b": 0.5}, {"a": 1, "reward": 4}]}`)+"=2")
	want := []reward.Score{
		{Reward: 3, Parts: map[string]float64{"mine": 1.5, "mine/a": 1, "mine/b": 0.5}},
		{Reward: 8, Parts: map[string]float64{"mine": 4, "mine/a": 1}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = scoreTwo(t, answering(t, `{"scores": [1, {"why": "long"}]}`))
	if err == nil || !strings.Contains(err.Error(), `"long" as the part "why" for reply 2`) {
		t.Errorf("a part that is text gave %v", err)
	}
}

const talkativeRewards = `
def rows(completions, **kwargs):
    return [{"score": len(c), "short": len(c) < 2, "long": 1 if len(c) > 2 else None} for c in completions]

def columns(completions, **kwargs):
    return {"size": map(len, completions), "one": [1, 1]}

def logs(completions, trainer_state, log_metric, log_extra):
    log_extra("said", completions)
    log_metric("empty", float("nan"))
    for c in completions:
        log_metric("size", len(c))
    return [trainer_state.global_step / trainer_state.max_steps] * 2

def uneven(completions, **kwargs):
    return {"a": [1, 1], "b": [1]}

def wordy(completions, **kwargs):
    return [{"why": "long"}] * 2
`

func TestAFunctionMayNamePartsAndLog(t *testing.T) {
	testkit.NeedPython(t)
	file := "py:" + testkit.WriteFile(t, "mine.py", talkativeRewards)
	got, err := scoreTwo(t, file+":rows,"+file+":columns,"+file+":logs")
	want := []reward.Score{
		{
			Reward: 3.25,
			Parts: map[string]float64{
				"rows": 1, "rows/short": 1, "columns": 2, "columns/size": 1, "columns/one": 1, "logs": 0.25,
			},
			// It was first tried with messages, and what it logged then does not count.
			Logged: map[string][]float64{"size": {1, 3}},
		},
		{
			Reward: 7.25,
			Parts: map[string]float64{
				"rows": 3, "rows/short": 0, "rows/long": 1, "columns": 4, "columns/size": 3, "columns/one": 1,
				"logs": 0.25,
			},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for function, words := range map[string]string{"uneven": "for each completion", "wordy": "the part 'why'"} {
		if _, err := scoreTwo(t, file+":"+function); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", function, err)
		}
	}
}
