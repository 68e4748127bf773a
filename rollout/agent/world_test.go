package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

// A tally is an environment whose world counts up from its seed. Its tool and its Step do as they are told.
type tally struct {
	open    atomic.Int64
	address string
}

func (e *tally) Reset(_ context.Context, p dataset.Problem, seed uint64) (rollout.World, error) {
	if p.ID == "broken" {
		return nil, errors.New("no database")
	}
	e.open.Add(1)
	return &counter{env: e, problem: p, count: int(seed)}, nil
}

type counter struct {
	env     *tally
	problem dataset.Problem
	count   int
	spoilt  bool
}

func (w *counter) Prompt() []rollout.Message { return rollout.Opening(w.problem, "Count.") }
func (w *counter) Tools() []rollout.Tool     { return []rollout.Tool{w} }
func (w *counter) Address() string           { return w.env.address }

func (w *counter) Close() error {
	w.env.open.Add(-1)
	return nil
}

func (w *counter) Step(ctx context.Context, reply rollout.Message) (rollout.Outcome, error) {
	return w.do(ctx, reply.Content)
}

func (w *counter) Score(context.Context) (float64, error) {
	if w.spoilt {
		return 0, errors.New("spoilt")
	}
	return 100, nil
}

func (w *counter) Spec() rollout.ToolSpec {
	return rollout.ToolSpec{Name: "do", Parameters: json.RawMessage(`{"properties": {"what": {"type": "string"}}}`)}
}

func (w *counter) Call(context.Context, json.RawMessage) (string, error) {
	panic("Act is to be called")
}

func (w *counter) Act(ctx context.Context, arguments json.RawMessage) (rollout.Outcome, error) {
	var call struct{ What string }
	_ = json.Unmarshal(arguments, &call)
	return w.do(ctx, call.What)
}

func (w *counter) do(ctx context.Context, what string) (rollout.Outcome, error) {
	switch what {
	case "raise":
		return rollout.Outcome{Reward: 5}, errors.New("bad move")
	case "panic":
		panic("bad index")
	case "nan":
		return rollout.Outcome{Reward: math.NaN()}, nil
	case "die":
		return rollout.Outcome{}, fmt.Errorf("%w: gone", rollout.ErrUnavailable)
	case "hang":
		<-ctx.Done()
		return rollout.Outcome{}, ctx.Err()
	case "spoil":
		w.spoilt = true
	}
	w.count++
	return rollout.Outcome{Observation: fmt.Sprint("n=", w.count), Reward: 1, Done: what == "end"}, nil
}

func callOf(what string) string {
	return `<tool_call>{"name": "do", "arguments": {"what": "` + what + `"}}</tool_call>`
}

// playing returns a runner whose model gives these replies in order.
func playing(t *testing.T, pattern string, env rollout.Env, replies ...string) (rollout.Runner, *letters.Policy) {
	var next atomic.Int64
	policy := letters.New(t, func(string) string { return replies[int(next.Add(1)-1)%len(replies)] })
	return rollout.Runner{
		Agent:       testkit.Must(agent.New(pattern, agent.Options{MaxTurns: 3, InWorld: true})),
		Policy:      policy,
		Env:         env,
		ToolTimeout: time.Minute,
		Sampling:    rollout.Sampling{MaxTokens: 200},
	}, policy
}

func describeVisit(e rollout.Episode) string {
	text := string(e.Stop)
	for _, turn := range e.Turns {
		text += fmt.Sprint(" | ", turn.Reward)
		for _, observation := range turn.Observation {
			text += " " + observation.Content
		}
	}
	if e.World.Unjudged != "" {
		text += " | unjudged"
	}
	return text
}

func TestEachTurnRecordsWhatItEarnedHoweverTheEpisodeEnds(t *testing.T) {
	const act = "Action: do\nAction Input: up"
	for name, c := range map[string]struct {
		pattern string
		replies []string
		want    string
	}{
		"steps":          {"direct", []string{"up", "end"}, "answer | 1 n=1 | 101 n=2"},
		"thoughts":       {"cot", []string{"<think>raise</think> end"}, "answer | 101 n=1"},
		"a call ends it": {"tool", []string{callOf("up") + callOf("end") + callOf("up")}, "answer | 102 n=1 n=2"},
		"out of turns":   {"tool", []string{callOf("up")}, "tool_call | 1 n=1 | 1 n=2 | 101 n=3"},
		"cut off":        {"tool", []string{"up", "end..."}, "cut_off | 1 n=1 | 100"},
		"react repeats":  {"react", []string{act, act, "Final Answer: end"}, "answer | 1 n=1 | 1 n=2 | 101 n=3"},
		"only a route acts": {
			"router", []string{`{"intent": "calculation", "confidence": 1}`, "end"}, "answer | 0 | 101 n=1",
		},
		"recovers": {
			"tool", []string{"raise", callOf("panic"), "end"},
			"answer | 0 Error: bad move | 0 Error: panic: bad index | 101 n=1",
		},
		"raises to the end": {
			"tool", []string{"up", "raise", "nan"},
			"tool_call | 1 n=1 | 0 Error: bad move | 100 Error: the reward is NaN, " +
				"and must be a finite number | unjudged",
		},
		"spoils the score": {"tool", []string{"spoil", "end"}, "answer | 1 n=1 | 1 n=2 | unjudged"},
		"hangs": {
			"tool", []string{"up", callOf("hang")},
			"answer | 1 n=1 | 0 Error: the environment gave no result within 10ms | unjudged",
		},
		"dies": {"tool", []string{"up", callOf("die")}, "failed | 1 n=1 | 0"},
	} {
		t.Run(name, func(t *testing.T) {
			env := &tally{}
			runner, policy := playing(t, c.pattern, env, c.replies...)
			if name == "hangs" {
				runner.ToolTimeout = 10 * time.Millisecond
			}
			episode := runner.Episode(t.Context(), dataset.OfSeed(0), 1)
			if got := describeVisit(episode); got != c.want || env.open.Load() != 0 {
				t.Errorf("got  %s\nwant %s\n%d worlds are open; %s", got, c.want, env.open.Load(), episode.Error)
			}
			if episode.Stop == rollout.StopFailed {
				return
			}
			if trained := strings.Join(policy.Trained(t, episode), " "); strings.Contains(trained, "n=") {
				t.Errorf("an observation is trained, in %q", trained)
			}
		})
	}
}

type agentFunc func(context.Context, rollout.Model, []rollout.Message) (rollout.Reply, error)

func (f agentFunc) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return f(ctx, model, prompt)
}

func TestAnAgentThatKnowsOfNoWorldHasItsAnswerTakenAsAStep(t *testing.T) {
	runner, _ := playing(t, "direct", &tally{}, "end")
	asksOnce := func(ctx context.Context, m rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
		return m.Chat(ctx, rollout.Request{Messages: prompt})
	}
	runner.Agent = agentFunc(asksOnce)
	if got := describeVisit(runner.Episode(t.Context(), dataset.OfSeed(6), 1)); got != "answer | 101 n=7" {
		t.Error(got)
	}
}

func TestAWorldIsClosedAfterAPanicAndOneThatCannotStartFailsItsEpisode(t *testing.T) {
	env := &tally{address: "kept"}
	runner, _ := playing(t, "direct", env, "end")
	if e := runner.Episode(t.Context(), dataset.Problem{ID: "broken"}, 1); e.Stop != rollout.StopFailed ||
		!strings.Contains(e.Error, "no database") {
		t.Errorf("got %+v", e)
	}
	runner.Agent = agentFunc(func(context.Context, rollout.Model, []rollout.Message) (rollout.Reply, error) {
		panic("the agent's own")
	})
	defer func() {
		if recover() == nil || env.open.Load() != 0 {
			t.Errorf("%d worlds are open", env.open.Load())
		}
	}()
	runner.Episode(t.Context(), dataset.OfSeed(0), 1)
}

func TestAnInspectedWorldLastsUntilItsGroupIsScoredOrDropped(t *testing.T) {
	env := &tally{address: "kept"}
	runner, _ := playing(t, "direct", env, "end")
	pool := rollout.NewPool(t.Context(), runner, func(context.Context, rollout.Group) (int64, error) {
		return env.open.Load(), nil
	})
	tasks := rollout.Tasks([]dataset.Problem{dataset.OfSeed(0)}, 3, 0)
	pool.Start(0, tasks)
	if open := testkit.Must(pool.Take(1, func(int, int) {}))[0].Scored; open != 3 {
		t.Errorf("%d worlds were open for the reward", open)
	}
	pool.Clear()

	// The second episode is still at work when its group is dropped.
	runner, _ = playing(t, "tool", env, "end", callOf("hang"))
	pool = rollout.NewPool(t.Context(), runner, func(context.Context, rollout.Group) (int64, error) { return 0, nil })
	pool.Start(0, tasks)
	for env.open.Load() < 2 {
		time.Sleep(time.Millisecond)
	}
	pool.Clear()
	if open := env.open.Load(); open != 0 {
		t.Errorf("%d worlds are left open", open)
	}
}

func TestAThousandEpisodesAtOnceShareNoState(t *testing.T) {
	const problems, size = 250, 4
	var arrived sync.WaitGroup
	arrived.Add(problems * size)
	env := &tally{}
	runner, _ := playing(t, "tool", env, "")
	runner.Concurrency = problems * size
	runner.Policy = policyFunc(func(call rollout.Call) string {
		if len(call.Messages) == 1 {
			return "up"
		}
		arrived.Done() // so every world has been changed once before any is changed again
		arrived.Wait()
		return "end"
	})
	var seeds []dataset.Problem
	for i := range uint64(problems) {
		seeds = append(seeds, dataset.OfSeed(10*i))
	}
	ended := 0
	pool := rollout.NewPool(t.Context(), runner, func(_ context.Context, g rollout.Group) (rollout.Group, error) {
		return g, nil
	})
	err := pool.Run(rollout.Job{Tasks: rollout.Tasks(seeds, size, 0)}, func(r rollout.Result[rollout.Group]) error {
		ended++
		seed := 10 * (r.ID / size)
		want := fmt.Sprintf("answer | 1 n=%d | 101 n=%d", seed+1, seed+2)
		if got := describeVisit(r.Scored.Episodes[0]); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
	if err != nil || ended != problems*size || env.open.Load() != 0 {
		t.Errorf("%d ended, %d are open: %v", ended, env.open.Load(), err)
	}
}

type policyFunc func(rollout.Call) string

func (f policyFunc) Sample(_ context.Context, call rollout.Call) (turn rollout.Turn, err error) {
	turn.Reply.Message = rollout.Message{Role: rollout.RoleAssistant, Content: f(call)}
	return turn, nil
}

func TestOnlyPatternsWithOneConversationAct(t *testing.T) {
	specs := agent.Specs{"careful": {Pattern: "cot", Agent: "vote"}, "asks": {Pattern: "router", Adviser: "vote"}}
	for name, acts := range map[string]bool{
		"direct": true, "tool": true, "react": true, "cot": true, "router": true, "asks": true,
		"plan": false, "reflect": false, "vote": false, "tot": false, "team": false, "careful": false, "cmd:a": false,
	} {
		if err := specs.CheckActs(name); (err == nil) != acts {
			t.Errorf("%s: %v", name, err)
		}
	}
}
