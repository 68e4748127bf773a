// Package guard wraps an agent in guardrails, on its input, its tool calls and its output.
package guard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout"
)

// What a guard looks at.
const (
	input  = "input"
	tool   = "tool"
	output = "output"
)

// The verdicts.
const (
	allow    = "allow"
	deny     = "deny"
	modify   = "modify"
	escalate = "escalate"
)

// A rule is a guard as the config file has it.
type rule config.Guard

// A check returns no reason if it has no objection. Otherwise it may offer a mended text, and a verdict of its own.
type check func(ctx context.Context, text string) (finding, error)

type finding struct{ reason, mended, verdict string }

type kind struct {
	// fields are those of a rule that it reads, beside the ones that all do.
	fields, verdict string
	on              []string
	mends           bool
	build           func(rule, Judges) (check, error)
}

// Judges returns the model of a name.
type Judges func(name string) (rollout.Policy, error)

var kinds = map[string]kind{
	"topic":         {"allow deny model", deny, []string{input}, false, topicCheck},
	"toxicity":      {"deny model", deny, []string{input, output}, true, toxicityCheck},
	"personal_data": {"", modify, []string{input, tool, output}, true, personalDataCheck},
	"format":        {"schema", deny, []string{output}, false, formatCheck},
	"rule":          {"pattern deny", deny, []string{input, tool, output}, true, ruleCheck},
	"judge":         {"model policy", deny, []string{output}, true, judgeCheck},
}

// Check refuses what can be refused without a model.
func Check(rules config.Guards) error {
	_, err := compile(rules, func(string) (rollout.Policy, error) { return nil, nil })
	return err
}

// readsWords reports whether it looks for something within a text, and does not weigh it as a whole.
func (r rule) readsWords() bool {
	return r.Model == "" && r.Allow == nil && (r.Pattern != "" || r.Deny != nil || r.Kind == "toxicity" || r.Kind == "personal_data")
}

// A rail is a rule that is ready to use.
type rail struct {
	rule
	check check
}

func compile(rules config.Guards, judges Judges) (rails []rail, err error) {
	for _, declared := range rules {
		r := rule(declared)
		k, known := kinds[r.Kind]
		if !known {
			return nil, usage.Unknown("kind of guard", r.Kind, slices.Sorted(maps.Keys(kinds))...)
		}
		if err := r.checkFields(k); err != nil {
			return nil, err
		}
		if r.Name, r.Verdict = cmp.Or(r.Name, r.Kind), cmp.Or(r.Verdict, k.verdict); r.On == nil && r.Tools != nil {
			r.On = []string{tool}
		} else if r.On == nil {
			r.On = k.on
		}
		check, err := k.build(r, judges)
		if err != nil {
			return nil, usage.Errorf("the guard %s: %w", r.Name, err)
		}
		rails = append(rails, rail{r, check})
	}
	return rails, nil
}

func (r rule) checkFields(k kind) error {
	given, err := usage.Given(r)
	if err != nil {
		return usage.Errorf("the guard %s: %w", r.Kind, err)
	}
	fields := strings.Fields("kind name on verdict reason tools " + k.fields)
	for _, field := range given {
		if !slices.Contains(fields, field) {
			return usage.Unknown("option of the guard "+r.Kind, field, fields...)
		}
	}
	for _, place := range r.On {
		if !slices.Contains([]string{input, tool, output}, place) {
			return usage.Unknown("place to guard", place, input, tool, output)
		}
	}
	if r.Tools != nil && r.On != nil && !slices.Contains(r.On, tool) {
		return usage.Errorf("the guard %s has tools, so it must be on tool", r.Kind)
	}
	verdicts := []string{allow, deny, escalate}
	if k.mends {
		verdicts = append(verdicts, modify)
	}
	if r.Verdict != "" && !slices.Contains(verdicts, r.Verdict) {
		return usage.Unknown("verdict of the guard "+r.Kind, r.Verdict, verdicts...)
	}
	return nil
}
