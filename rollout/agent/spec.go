package agent

import (
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// A Spec is a pattern with options. A zero field means the pattern's default.
// A field that names an agent may name a pattern or another Spec.
type Spec struct {
	// Pattern defaults to the spec's own name if that is a pattern's name.
	// Otherwise it defaults to "tool" if the spec lists tools, and else to "direct".
	Pattern string `json:"pattern,omitempty" yaml:"pattern"`
	// System is added to the system prompt, and Model names a fixed model that answers in the policy's place.
	System string `json:"system,omitempty" yaml:"system"`
	Model  string `json:"model,omitempty" yaml:"model"`
	// Tools are those that it keeps. Nil keeps all.
	Tools   []string          `json:"tools,omitzero" yaml:"tools"`
	Prompts map[string]string `json:"prompts,omitempty" yaml:"prompts"`

	// Agent does the work, and Adviser plans, criticises, classifies or scores.
	Agent   string `json:"agent,omitempty" yaml:"agent"`
	Adviser string `json:"adviser,omitempty" yaml:"adviser"`

	Rounds    *int     `json:"rounds,omitempty" yaml:"rounds"`
	Threshold *float64 `json:"threshold,omitempty" yaml:"threshold"`
	Samples   int      `json:"samples,omitempty" yaml:"samples"`
	// Search is "bfs" or "dfs".
	Search string `json:"search,omitempty" yaml:"search"`
	Depth  int    `json:"depth,omitempty" yaml:"depth"`
	Beam   int    `json:"beam,omitempty" yaml:"beam"`
	// By is "model" or "keywords".
	By     string   `json:"by,omitempty" yaml:"by"`
	Routes []Route  `json:"routes,omitempty" yaml:"routes"`
	Roles  []string `json:"roles,omitempty" yaml:"roles"`
	Pair   bool     `json:"pair,omitempty" yaml:"pair"`
	Stop   string   `json:"stop,omitempty" yaml:"stop"`
}

// A Route is an intent, and the agent that takes it.
type Route struct {
	Intent      string   `json:"intent" yaml:"intent"`
	Agent       string   `json:"agent" yaml:"agent"`
	Description string   `json:"description,omitempty" yaml:"description"`
	Keywords    []string `json:"keywords,omitempty" yaml:"keywords"`
}

// Specs holds agents by name.
type Specs map[string]Spec

// pattern returns the pattern of the spec with this name, as [Spec.Pattern] describes it.
func (s Spec) pattern(name string) string {
	_, builtIn := patterns()[name]
	switch {
	case s.Pattern != "":
		return s.Pattern
	case builtIn:
		return name
	case len(s.Tools) > 0:
		return "tool"
	}
	return "direct"
}

func valueOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

const maxCount = 64

// Check refuses an option that its pattern would ignore, or that is out of range.
func (all Specs) Check() error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		s := all[name]
		p, known := patterns()[s.pattern(name)]
		if !known {
			return usage.Unknown("pattern", s.Pattern, Patterns()...)
		}
		given, _ := usage.Given(s) // a NaN leaves it empty, and is refused below
		fields := strings.Fields("pattern system model tools prompts " + p.fields)
		for _, field := range given {
			if !slices.Contains(fields, field) {
				return usage.Unknown("option of the pattern "+s.pattern(name), field, fields...)
			}
		}
		for _, prompt := range slices.Sorted(maps.Keys(s.Prompts)) {
			if p.prompts[prompt] == "" {
				choices := slices.Sorted(maps.Keys(p.prompts))
				return usage.Unknown("prompt of the pattern "+s.pattern(name), prompt, choices...)
			}
		}
		if !s.inRange() {
			return usage.Errorf("in the agent %s, a count must be from 1 to %d, and a threshold from 0 to %d",
				name, maxCount, topScore)
		}
	}
	return nil
}

// inRange reports whether the counts and the threshold are within their limits. A NaN is not.
func (s Spec) inRange() bool {
	counts := []int{valueOr(s.Rounds, 0), s.Samples, s.Depth, s.Beam}
	threshold := valueOr(s.Threshold, 0)
	return slices.Min(counts) >= 0 && slices.Max(counts) <= maxCount && threshold >= 0 && threshold <= topScore
}

// NeedTools reports whether the named agent, or one within it, is of little use without a tool.
func (all Specs) NeedTools(name string) bool {
	seen := map[string]bool{}
	queue := []string{name}
	for len(queue) > 0 {
		next := queue[0]
		queue = queue[1:]
		if seen[next] {
			continue
		}
		seen[next] = true
		spec := all[next]
		if spec.needsTools(next) {
			return true
		}
		queue = append(queue, spec.Inner()...)
	}
	return false
}

// needsTools is [Specs.NeedTools] for one agent, without those that it names.
func (s Spec) needsTools(name string) bool {
	switch s.pattern(name) {
	case "tool", "react":
		return true
	case "plan":
		return s.Agent == ""
	case "router":
		return s.Routes == nil
	}
	return false
}

// Inner returns the names of the agents within it. Some may be empty.
func (s Spec) Inner() []string {
	names := append([]string{s.Agent, s.Adviser}, s.Roles...)
	for _, route := range s.Routes {
		names = append(names, route.Agent)
	}
	return names
}
