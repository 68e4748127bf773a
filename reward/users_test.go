package reward_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout/server"
)

var problem = dataset.Problem{
	ID: "p", Question: "How many?", Gold: "30", Columns: dataset.Columns{{Name: "level", Value: 3}},
}

// totals scores the replies under a list of rewards.
func totals(t *testing.T, list string, options reward.Options, replies ...string) (rewards []float64, err error) {
	mix, err := reward.Parse(list, options)
	if err != nil {
		return nil, err
	}
	defer mix.Close()
	var attempts []reward.Attempt
	for _, reply := range replies {
		attempts = append(attempts, attempt(reply, 1))
	}
	scores, err := mix.Score(t.Context(), problem, attempts)
	for _, score := range scores {
		rewards = append(rewards, score.Reward)
	}
	return rewards, err
}

func TestFormat(t *testing.T) {
	got, err := totals(t, `format=2,format:^a{1,2}b=$=0.5,accuracy`, reward.Options{}, "aab=", `\boxed{5}`, "30", "")
	if !slices.Equal(got, []float64{0.5, 2, 1, 0}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAProgramLivesOnBetweenGroups(t *testing.T) {
	script := testkit.WriteFile(t, "count.sh",
		`n=0; while read -r line; do n=$((n+1)); case $line in *'"level":3'*) echo "{\"scores\": [$n]}";; esac; done`)
	mix := testkit.Must(reward.Parse("cmd:sh '"+script+"'=2", reward.Options{}))
	defer mix.Close()
	for _, want := range []float64{1, 2} {
		got := testkit.Must(mix.Score(t.Context(), problem, []reward.Attempt{attempt("a", 1)}))
		if got[0].Reward != 2*want || got[0].Parts["count"] != want {
			t.Errorf("got %+v, want %v", got, want)
		}
	}
}

func TestAProgramsFaultIsANamedError(t *testing.T) {
	for script, words := range map[string]string{
		`read -r l; echo '{"scores": [1]}'`:       "1 scores for 2 replies",
		`read -r l; echo '{"scores": [1, NaN]}'`:  "NaN",
		`read -r l; echo '{"scores": [1, null]}'`: "null for reply 2",
		`read -r l; echo '{"error": "no disk"}'`:  "no disk",
		`echo oops >&2; exit 4`:                   "exit status 4); its last log lines:\n  oops",
		`sleep 600`:                               "timed out",
	} {
		options := reward.Options{}
		if words == "timed out" {
			options.Timeout = 50 * time.Millisecond
		}
		_, err := totals(t, "cmd:sh '"+testkit.WriteFile(t, "mine.sh", script)+"'", options, "a", "b")
		if err == nil || !strings.Contains(err.Error(), "reward mine") || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", script, err)
		}
	}
}

const trlRewards = `
def text(completions, ground_truth, level, **kwargs):
    print("noise on standard output")
    return [len(c) + l * (c == g) for c, g, l in zip(completions, ground_truth, level)]

def content(completion):
    return completion[0]["content"]

async def chat(prompts, completions):
    return [len(content(p) + content(c)) if content(c) == "30" else None for p, c in zip(prompts, completions)]

def nan(completions, **kwargs):
    return [float("nan")] * len(completions)

def raises(completions, **kwargs):
    return kwargs["absent"]
`

func TestTRLFunctionsRunUnchanged(t *testing.T) {
	testkit.NeedPython(t)
	file := "py:" + testkit.WriteFile(t, "mine.py", trlRewards)
	got, err := totals(t, file+":text,"+file+":chat=10", reward.Options{}, "30", "nope")
	if !slices.Equal(got, []float64{115, 4}) {
		t.Errorf("got %v, %v", got, err)
	}
	faults := map[string]string{"nan": "NaN", "raises": "KeyError: 'absent'", "typo": "choose from: text, content"}
	for function, words := range faults {
		_, err := totals(t, file+":"+function, reward.Options{}, "30")
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", function, err)
		}
	}
}

func TestSymbolicAnswers(t *testing.T) {
	testkit.NeedPython(t)
	grader := reward.NewGrader(reward.Options{})
	defer grader.Close()
	for _, c := range []struct {
		output, gold string
		want         bool
	}{
		{`\boxed{\frac{1}{\sqrt2}}`, `\frac{\sqrt{2}}{2}`, true},
		{`The answer is $(x+1)^2$.`, `x^2+2x+1`, true},
		{`\boxed{1, -2}`, `-2,1`, true},
		{`\boxed{\frac{\pi}{3}}`, `\frac{\pi}{2}`, false},
		{`\boxed{\pi, 2\pi}`, `2\pi`, false},
		{`\boxed{\pi} or \boxed{2\pi}`, `2\pi`, false},
	} {
		got, err := grader.GradeProblem(t.Context(), c.output, dataset.Problem{Gold: c.gold})
		if err != nil || got.Correct != c.want {
			t.Errorf("%s against %s gave %+v, %v", c.output, c.gold, got, err)
		}
	}
}

func TestJudge(t *testing.T) {
	var asked atomic.Int32
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		asked.Add(1)
		switch {
		case !strings.Contains(r.Messages[0].Content, "Be kind."):
			return http.StatusBadRequest, "no rubric"
		case strings.Contains(r.Last(), `["warm","cold"]`):
			return testkit.Say(`Warm [sic] is better. {"scores": [9, 2]}`)
		case strings.Contains(r.Last(), `["warm"]`):
			return testkit.Say(`{"scores": [8]}`)
		case strings.Contains(r.Last(), `["cold"]`):
			return testkit.Say(`{"scores": [1]}`)
		}
		return testkit.Say(`{"scores": [11]}`)
	})
	judge := testkit.Must(server.New(server.Config{URL: url})).Chat("scripted")
	options := reward.Options{Judge: judge, Rubric: "Be kind."}
	for list, want := range map[string][]float64{"judge": {0.8, 0.1, 0, 0.8}, "judge:group": {0.9, 0.2, 0, 0.9}} {
		if got, err := totals(t, list, options, "warm", "cold", "", "warm"); !slices.Equal(got, want) {
			t.Errorf("%s gave %v, %v", list, got, err)
		}
	}
	if asked.Load() != 3 {
		t.Errorf("the judge was asked %d times, want twice alone and once for the group", asked.Load())
	}
	if _, err := totals(t, "judge", options, "odd"); err == nil || !strings.Contains(err.Error(), "from 0 to 10") {
		t.Errorf("a score out of range gave %v", err)
	}
}
