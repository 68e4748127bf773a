package rollout_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
	"github.com/rltool/rltool/rollout/tool"
)

type policyFunc func(rollout.Call) (rollout.Reply, error)

func (f policyFunc) Sample(_ context.Context, call rollout.Call) (rollout.Turn, error) {
	reply, err := f(call)
	reply.Role = rollout.RoleAssistant
	return rollout.Turn{Reply: reply}, err
}

type agentFunc func(context.Context, rollout.Model, []rollout.Message) (rollout.Reply, error)

func (f agentFunc) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return f(ctx, model, prompt)
}

func say(text string, calls ...rollout.ToolCall) rollout.Reply {
	return rollout.Reply{Message: rollout.Message{Content: text, ToolCalls: calls}}
}

var (
	direct     = testkit.Must(agent.New("direct", agent.Options{}))
	calculates = testkit.Must(agent.New("tool", agent.Options{
		Tools: []rollout.Tool{testkit.Must(tool.New("calculator"))}, MaxTurns: 3,
	}))
	product = rollout.ToolCall{Name: "calculator", Arguments: `{"expression": "17*6"}`}
)

func TestABadCallGetsAnErrorAndTheEpisodeGoesOn(t *testing.T) {
	policy := policyFunc(func(call rollout.Call) (rollout.Reply, error) {
		if len(call.History) > 0 {
			return say("102"), nil
		}
		return say("", product, rollout.ToolCall{Malformed: "invalid JSON"}, rollout.ToolCall{Name: "abacus"},
			rollout.ToolCall{Name: "calculator", Arguments: "{}"}), nil
	})
	episode := rollout.Runner{Agent: calculates, Policy: policy}.Episode(t.Context(), dataset.Problem{}, 0)
	var results []string
	for _, message := range episode.Turns[1].Input {
		results = append(results, fmt.Sprint(message.ToolFailed, " ", message.Content))
	}
	want := []string{"false 102", "true Error: invalid JSON",
		`true Error: unknown tool "abacus"; choose from: calculator`,
		`true Error: the calculator takes one string argument, "expression"`}
	if episode.Output != "102" || !slices.Equal(results, want) {
		t.Errorf("got %q after %q", episode.Output, results)
	}
}

type toolFunc func() string

func (toolFunc) Spec() rollout.ToolSpec                                  { return rollout.ToolSpec{Name: "calculator"} }
func (f toolFunc) Call(context.Context, json.RawMessage) (string, error) { return f(), nil }

func TestAToolsTimeAndResultAreCapped(t *testing.T) {
	for want, tool := range map[string]toolFunc{
		"no result within 50ms":  func() string { <-t.Context().Done(); return "late" },
		"[1000 more characters ": func() string { return strings.Repeat("é", 9000) },
	} {
		options := agent.Options{Tools: []rollout.Tool{tool}, MaxTurns: 2, ToolTimeout: 50 * time.Millisecond}
		user := testkit.Must(agent.New("tool", options))
		policy := policyFunc(func(rollout.Call) (rollout.Reply, error) { return say("", product), nil })
		runner := rollout.Runner{Agent: user, Policy: policy}
		got := runner.Episode(t.Context(), dataset.Problem{}, 0).Turns[1].Input[0].Content
		if !strings.Contains(got, want) {
			t.Errorf("got %.100q, want %q", got, want)
		}
	}
}

func TestOnlyAFinishedReplyIsAnAnswer(t *testing.T) {
	swallows := agentFunc(func(
		ctx context.Context, model rollout.Model, prompt []rollout.Message,
	) (rollout.Reply, error) {
		_, _ = model.Chat(ctx, rollout.Request{Messages: prompt})
		return say("I give up"), nil
	})
	for _, c := range []struct {
		agent rollout.Agent
		reply rollout.Reply
		err   error
		want  rollout.Stop
	}{
		{direct, rollout.Reply{Message: say("7").Message, CutOff: true}, nil, rollout.StopCutOff},
		{direct, say("7"), rollout.ErrContextFull, rollout.StopFailed},
		{swallows, say("7"), rollout.ErrContextFull, rollout.StopFailed},
		{calculates, say("7", product), nil, rollout.StopToolCall},
		{direct, say("7"), errors.New("outage"), rollout.StopFailed},
		{swallows, say("7"), errors.New("outage"), rollout.StopFailed},
	} {
		policy := policyFunc(func(rollout.Call) (rollout.Reply, error) { return c.reply, c.err })
		runner := rollout.Runner{Agent: c.agent, Policy: policy}
		if got := runner.Episode(t.Context(), dataset.Problem{}, 0); got.Stop != c.want || got.Output != "" {
			t.Errorf("stopped by %s with %q, want %s", got.Stop, got.Output, c.want)
		}
	}
}

func TestTurnsFormATree(t *testing.T) {
	replies := 0
	policy := policyFunc(func(rollout.Call) (rollout.Reply, error) {
		replies++
		return say(strconv.Itoa(replies)), nil
	})
	branches := agentFunc(func(
		ctx context.Context, model rollout.Model, prompt []rollout.Message,
	) (rollout.Reply, error) {
		ask := func(history []rollout.Message, text string) []rollout.Message {
			messages := append(slices.Clone(history), rollout.Message{Role: rollout.RoleUser, Content: text})
			return append(messages, testkit.Must(model.Chat(ctx, rollout.Request{Messages: messages})).Message)
		}
		first := ask(prompt, "a")
		second := ask(first, "b")
		ask(first, "c")
		ask(second, "d")
		second[len(second)-1].Content = "edited"
		ask(second, "e")
		ask(prompt, "f")
		return say(""), nil
	})
	var got []string
	runner := rollout.Runner{Agent: branches, Policy: policy}
	for _, turn := range runner.Episode(t.Context(), dataset.Problem{}, 0).Turns {
		got = append(got, fmt.Sprintf("%d+%d", turn.Parent, len(turn.Input)))
	}
	if want := []string{"-1+2", "0+1", "0+1", "1+1", "0+3", "-1+2"}; !slices.Equal(got, want) {
		t.Errorf("parents and new messages are %v, want %v", got, want)
	}
}

func numbered(n int) (problems []dataset.Problem) {
	for i := range n {
		problems = append(problems, dataset.Problem{Question: strconv.Itoa(i)})
	}
	return problems
}

func TestAPathEndsEvenIfParentsFormACycle(t *testing.T) {
	cyclic := rollout.Episode{Turns: []rollout.Turn{{Parent: 1}, {Parent: 0}}}
	if got := cyclic.Path(1); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("got %v", got)
	}
}
