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

// A check examines a text.
type check func(ctx context.Context, text string) (finding, error)

// A finding has no reason if the check has no objection. Otherwise it may offer a modified text, and a verdict that
// replaces the rule's.
type finding struct{ reason, modified, verdict string }

// A kind describes one value of a rule's "kind".
type kind struct {
	// fields names the options that it takes, beside those that all kinds take.
	fields string
	// verdict and on are the defaults for a rule.
	verdict   string
	on        []string
	canModify bool
	build     func(rule, Judges) (check, error)
}

// Judges returns the model of a name.
type Judges func(name string) (rollout.Policy, error)

var kinds = map[string]kind{
	"topic": {
		fields:  "allow deny model",
		verdict: deny,
		on:      []string{input},
		build:   topicCheck,
	},
	"toxicity": {
		fields:    "deny model",
		verdict:   deny,
		on:        []string{input, output},
		canModify: true,
		build:     toxicityCheck,
	},
	"personal_data": {
		verdict:   modify,
		on:        []string{input, tool, output},
		canModify: true,
		build:     personalDataCheck,
	},
	"format": {
		fields:  "schema",
		verdict: deny,
		on:      []string{output},
		build:   formatCheck,
	},
	"rule": {
		fields:    "pattern deny",
		verdict:   deny,
		on:        []string{input, tool, output},
		canModify: true,
		build:     ruleCheck,
	},
	"judge": {
		fields:    "model policy",
		verdict:   deny,
		on:        []string{output},
		canModify: true,
		build:     judgeCheck,
	},
}

// Check validates the rules as far as that is possible without a model.
func Check(rules config.Guards) error {
	_, err := compile(rules, func(string) (rollout.Policy, error) { return nil, nil })
	return err
}

// matchesWords reports whether the rule looks for something within a text, and does not weigh the text as a whole.
func (r rule) matchesWords() bool {
	if r.Model != "" || r.Allow != nil {
		return false
	}
	return r.Pattern != "" || r.Deny != nil || r.Kind == "toxicity" || r.Kind == "personal_data"
}

// A rail is a rule that is ready to use.
type rail struct {
	rule
	check check
}

// compile validates each rule, fills in its defaults and builds its check.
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
		r.Name = cmp.Or(r.Name, r.Kind)
		r.Verdict = cmp.Or(r.Verdict, k.verdict)
		if r.On == nil && r.Tools != nil {
			r.On = []string{tool}
		} else if r.On == nil {
			r.On = k.on
		}
		check, err := k.build(r, judges)
		if err != nil {
			return nil, usage.Errorf("the guard %s: %w", r.Name, err)
		}
		rails = append(rails, rail{rule: r, check: check})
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
	if k.canModify {
		verdicts = append(verdicts, modify)
	}
	if r.Verdict != "" && !slices.Contains(verdicts, r.Verdict) {
		return usage.Unknown("verdict of the guard "+r.Kind, r.Verdict, verdicts...)
	}
	return nil
}
