package config

// A Guard is one guardrail. A zero field is its kind's default.
type Guard struct {
	Kind string   `json:"kind" yaml:"kind"`
	Name string   `json:"name,omitempty" yaml:"name"`
	On   []string `json:"on,omitempty" yaml:"on"`
	// Verdict is what it gives when it objects, and Reason what it then says.
	Verdict string `json:"verdict,omitempty" yaml:"verdict"`
	Reason  string `json:"reason,omitempty" yaml:"reason"`
	// Tools limits it to the calls of those tools.
	Tools []string `json:"tools,omitempty" yaml:"tools"`

	Allow   []string       `json:"allow,omitempty" yaml:"allow"`
	Deny    []string       `json:"deny,omitempty" yaml:"deny"`
	Pattern string         `json:"pattern,omitempty" yaml:"pattern"`
	Schema  map[string]any `json:"schema,omitempty" yaml:"schema"`
	// Model names the judge, and Policy is what it judges by.
	Model  string `json:"model,omitempty" yaml:"model"`
	Policy string `json:"policy,omitempty" yaml:"policy"`
}

// Guards are applied in order, each to the text that the one before has left.
type Guards []Guard
