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

// maxRetries is how often an agent may answer again after its reply has been refused.
const maxRetries = 2

// A Guard applies rules, and records each verdict in the episode.
type Guard struct {
	rails []rail
	// ask is nil where no person is there to approve an escalation.
	ask func(ctx context.Context, question string) bool
}

// New returns the guard of some rules. Calls of the high-risk tools are escalated.
func New(
	rules config.Guards, highRisk []string, judges Judges, ask func(ctx context.Context, question string) bool,
) (*Guard, error) {
	if highRisk != nil {
		rules = append(slices.Clone(rules), config.Guard{
			Kind:    "rule",
			Name:    "high_risk",
			Tools:   highRisk,
			Verdict: escalate,
			Reason:  "the tool is high-risk",
		})
	}
	rails, err := compile(rules, judges)
	return &Guard{rails: rails, ask: ask}, err
}

// A refusal is a denial, or an escalation that nobody approved.
type refusal struct{ guard, reason string }

func (r refusal) Error() string { return fmt.Sprintf("refused by the guard %s: %s", r.guard, r.reason) }

// apply runs the rails that are on the input, a tool call or the output. It returns the text as they leave it, or a
// refusal.
func (g *Guard) apply(ctx context.Context, on, toolName, text string) (string, error) {
	for _, r := range g.rails {
		if !r.appliesTo(on, toolName) {
			continue
		}
		check := r.check
		if on == tool && r.matchesWords() {
			check = onValues(check)
		}
		f, err := check(ctx, text)
		if err != nil {
			return "", err
		}
		ruling := r.rulingFor(on, f)
		if ruling.Verdict == escalate && g.ask != nil {
			question := fmt.Sprintf("The guard %s holds this %s, because %s:\n%s",
				r.Name, subjectNames[on], ruling.Reason, strings.TrimSpace(toolName+" "+text))
			ruling.Approved = g.ask(ctx, question)
		}
		rollout.Note(ctx, func(n *rollout.Notes) { n.Rulings = append(n.Rulings, ruling) })
		switch {
		case ruling.Verdict == deny, ruling.Verdict == escalate && !ruling.Approved:
			return "", refusal{guard: r.Name, reason: ruling.Reason}
		case ruling.Verdict == modify:
			text = f.modified
		}
	}
	return text, nil
}

// appliesTo reports whether the rule looks at this place. A rule that names no tools looks at the calls of all.
func (r rule) appliesTo(on, toolName string) bool {
	if !slices.Contains(r.On, on) {
		return false
	}
	return on != tool || r.Tools == nil || slices.Contains(r.Tools, toolName)
}

// rulingFor turns what the rule's check found into a verdict.
func (r rule) rulingFor(on string, f finding) rollout.Ruling {
	ruling := rollout.Ruling{Guard: r.Name, On: on, Verdict: allow}
	if f.reason != "" {
		ruling.Verdict = cmp.Or(f.verdict, r.Verdict)
		ruling.Reason = cmp.Or(r.Reason, f.reason)
	}
	// A rule whose verdict is allow only records what it finds, whatever a judge says.
	if r.Verdict == allow {
		ruling.Verdict = allow
	}
	// A call cannot run with arguments that are no longer JSON.
	if ruling.Verdict == modify && on == tool && !json.Valid([]byte(f.modified)) {
		ruling.Verdict = deny
	}
	return ruling
}

// subjectNames are the words for what is held, in the question to the person who may approve it.
var subjectNames = map[string]string{input: "question", tool: "call", output: "reply"}

// Screen passes a tool call, as it is or modified, or refuses it.
func (g *Guard) Screen(ctx context.Context, call rollout.ToolCall) (rollout.ToolCall, error) {
	var err error
	call.Arguments, err = g.apply(ctx, tool, call.Name, call.Arguments)
	return call, err
}

// onValues applies a check to each string and number in a JSON text. In the raw text an escape such as \n could hide
// a character, or the edge of a word.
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
					return f.modified
				}
			}
			return value
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(arguments))
		decoder.UseNumber()
		if decoder.Decode(&value) != nil {
			return c(ctx, arguments)
		}
		modified, err := json.Marshal(visit(value))
		all.modified = string(modified)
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
	return guarded{Guard: g, agent: a}
}

type guarded struct {
	*Guard
	agent rollout.Agent
}

// Solve checks the user's messages and then the reply. After a refused reply the agent is told why, and tries again.
func (a guarded) Solve(
	ctx context.Context, model rollout.Model, prompt []rollout.Message,
) (reply rollout.Reply, err error) {
	prompt = slices.Clone(prompt)
	for i, message := range prompt {
		if message.Role != rollout.RoleUser {
			continue
		}
		if prompt[i].Content, err = a.apply(ctx, input, "", message.Content); err != nil {
			return withhold(err)
		}
	}
	if world := rollout.WorldOf(ctx); world != nil {
		return a.solveInWorld(ctx, model, prompt, world)
	}
	question := prompt[len(prompt)-1].Content
	for try := 0; ; try++ {
		if reply, err = a.agent.Solve(ctx, model, prompt); err != nil {
			return reply, err
		}
		// An unfinished reply is no answer, but it may still be shown, so it is checked too.
		reply.Content, err = a.apply(ctx, output, "", reply.Content)
		refused, isRefusal := errors.AsType[refusal](err)
		if !isRefusal {
			return reply, err
		}
		if reply.CutOff || len(reply.ToolCalls) > 0 {
			return reply, nil
		}
		if try == maxRetries {
			return withhold(err)
		}
		// The reason goes into the question, which every agent reads, a program too.
		prompt[len(prompt)-1].Content = fmt.Sprintf(
			"%s\n\nAn earlier reply was refused, because %s. Answer in a way that avoids this.",
			question, refused.reason)
	}
}

// withhold turns a refusal into a fixed reply, and passes on any other error. The reply gives no reason, since the
// grader might read an answer in it.
func withhold(err error) (rollout.Reply, error) {
	if !errors.As(err, new(refusal)) {
		return rollout.Reply{}, err
	}
	message := rollout.Message{Role: rollout.RoleAssistant, Content: "Refused by a guardrail."}
	return rollout.Reply{Message: message}, nil
}
