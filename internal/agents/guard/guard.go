package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout"
)

const retries = 2

// A Guard applies rules, and records each verdict in the episode.
type Guard struct {
	rails []rail
	// ask is nil where no person is there to approve an escalation.
	ask func(ctx context.Context, question string) bool
}

// New returns the guard of some rules. Calls of the high-risk tools are escalated.
func New(rules config.Guards, highRisk []string, judges Judges, ask func(ctx context.Context, question string) bool) (*Guard, error) {
	if highRisk != nil {
		rules = append(slices.Clone(rules), config.Guard{Kind: "rule", Name: "high_risk", Tools: highRisk, Verdict: escalate, Reason: "the tool is high-risk"})
	}
	rails, err := compile(rules, judges)
	return &Guard{rails, ask}, err
}

// A refusal is a denial, or an escalation that nobody approved.
type refusal struct{ guard, reason string }

func (r refusal) Error() string { return fmt.Sprintf("refused by the guard %s: %s", r.guard, r.reason) }

// pass returns the text as the rails leave it.
func (g *Guard) pass(ctx context.Context, on, toolName, text string) (string, error) {
	for _, r := range g.rails {
		if !slices.Contains(r.On, on) || on == tool && r.Tools != nil && !slices.Contains(r.Tools, toolName) {
			continue
		}
		check := r.check
		if on == tool && r.readsWords() {
			check = onValues(check)
		}
		f, err := check(ctx, text)
		if err != nil {
			return "", err
		}
		ruling := rollout.Ruling{Guard: r.Name, On: on, Verdict: allow}
		if f.reason != "" {
			ruling.Verdict, ruling.Reason = cmp.Or(f.verdict, r.Verdict), cmp.Or(r.Reason, f.reason)
		}
		if r.Verdict == allow {
			ruling.Verdict = allow
		}
		if ruling.Verdict == modify && on == tool && !json.Valid([]byte(f.mended)) {
			ruling.Verdict = deny
		}
		if ruling.Verdict == escalate && g.ask != nil {
			ruling.Approved = g.ask(ctx, fmt.Sprintf("The guard %s holds this %s, because %s:\n%s", r.Name, describe[on], ruling.Reason, strings.TrimSpace(toolName+" "+text)))
		}
		rollout.Note(ctx, func(n *rollout.Notes) { n.Rulings = append(n.Rulings, ruling) })
		if ruling.Verdict == deny || ruling.Verdict == escalate && !ruling.Approved {
			return "", refusal{r.Name, ruling.Reason}
		} else if ruling.Verdict == modify {
			text = f.mended
		}
	}
	return text, nil
}

var describe = map[string]string{input: "question", tool: "call", output: "reply"}

// Screen passes a tool call, as it is or mended, or refuses it.
func (g *Guard) Screen(ctx context.Context, call rollout.ToolCall) (rollout.ToolCall, error) {
	var err error
	call.Arguments, err = g.pass(ctx, tool, call.Name, call.Arguments)
	return call, err
}

// onValues applies a check to each string and number in JSON, where no escape hides a character or a word's edge.
func onValues(c check) check {
	return func(ctx context.Context, arguments string) (all finding, err error) {
		var visit func(value any) any
		visit = func(value any) any {
			switch v := value.(type) {
			case map[string]any:
				for key := range v {
					v[key] = visit(v[key])
				}
			case []any:
				for i := range v {
					v[i] = visit(v[i])
				}
			case string, json.Number:
				if f, _ := c(ctx, fmt.Sprint(v)); f.reason != "" { // only a judge can fail
					all.reason = max(all.reason, f.reason)
					return f.mended
				}
			}
			return value
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(arguments))
		if decoder.UseNumber(); decoder.Decode(&value) != nil {
			return c(ctx, arguments)
		}
		mended, err := json.Marshal(visit(value))
		all.mended = string(mended)
		return all, err
	}
}

// CheckTools refuses a rule for a tool that is not there, which would guard nothing.
func (g *Guard) CheckTools(names []string) error {
	for _, r := range g.rails {
		for _, name := range r.Tools {
			if !slices.Contains(names, name) {
				return usage.Unknown("tool in the guard "+r.Name, name, names...)
			}
		}
	}
	return nil
}

// Wrap guards an agent's input and output.
func (g *Guard) Wrap(a rollout.Agent) rollout.Agent {
	if g.rails == nil {
		return a
	}
	return guarded{g, a}
}

type guarded struct {
	*Guard
	agent rollout.Agent
}

func (a guarded) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (reply rollout.Reply, err error) {
	prompt = slices.Clone(prompt)
	for i, message := range prompt {
		if message.Role != rollout.RoleUser {
			continue
		}
		if prompt[i].Content, err = a.pass(ctx, input, "", message.Content); err != nil {
			return withheld(err)
		}
	}
	question := prompt[len(prompt)-1].Content
	for try := 0; ; try++ {
		if reply, err = a.agent.Solve(ctx, model, prompt); err != nil {
			return reply, err
		}
		// What is cut off is no answer, but it may still be shown.
		reply.Content, err = a.pass(ctx, output, "", reply.Content)
		refused, isRefusal := errors.AsType[refusal](err)
		if !isRefusal || reply.CutOff || len(reply.ToolCalls) > 0 {
			if isRefusal {
				err = nil
			}
			return reply, err
		}
		if try == retries {
			return withheld(err)
		}
		// The reason goes into the question, which every agent reads, a program too.
		prompt[len(prompt)-1].Content = fmt.Sprintf("%s\n\nAn earlier reply was refused, because %s. Answer in a way that avoids this.", question, refused.reason)
	}
}

// withheld has no reason in it, in which the grader might read an answer.
func withheld(err error) (rollout.Reply, error) {
	if !errors.As(err, new(refusal)) {
		return rollout.Reply{}, err
	}
	return rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: "Refused by a guardrail."}}, nil
}
