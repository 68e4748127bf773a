package run

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/rltool/rltool/internal/config"
)

// EvalSettings are all that the episodes of an evaluation depend on.
type EvalSettings struct {
	Model string `json:"model"`
	// Base is Model, or for a run the model under its adapter.
	Base      string `json:"base"`
	Server    string `json:"server"`
	Precision string `json:"precision"`
	// PolicyVersion counts the updates of a run, which may go on training.
	PolicyVersion int    `json:"policy_version"`
	Quant         string `json:"quant"`
	Data          string `json:"data"`
	// Problems is a digest of the problems, and of their episodes' seeds.
	Problems  string `json:"problems_sha256"`
	Agent     string `json:"agent"`
	Tools     string `json:"tools"`
	System    string `json:"system"`
	MaxTokens int    `json:"max_tokens"`
	MaxTurns  int    `json:"max_turns"`
	Think     bool   `json:"think"`
	// Setup is a digest of the agents, commands, guards and shots, if there are any.
	Setup string `json:"setup_sha256"`
	// Contents has digests of what the names above stand for. Evaluations of the first release have none.
	Contents    Setup   `json:"contents_sha256"`
	Temperature float64 `json:"temperature"`
	Gen         int     `json:"gen"`
	Seed        uint64  `json:"seed"`
	// Scoring is zero where the episodes have no rewards.
	Scoring Scoring `json:"scoring,omitzero"`
}

// AgentSettings returns the settings that say which agent answers.
func AgentSettings(o config.Options) EvalSettings {
	settings := EvalSettings{
		Quant:     o.Quant,
		Agent:     o.Agent,
		Tools:     o.Tools,
		System:    o.System,
		MaxTokens: o.MaxTokens,
		MaxTurns:  o.MaxTurns,
		Think:     o.Think,
	}
	if o.Agents != nil || o.Commands != nil || o.Guards != nil || o.Shots != 0 || o.ContextBudget != 0 {
		setup := []any{o.Agents, o.Commands, o.Guards, o.Shots, o.ContextBudget}
		text, _ := json.Marshal(setup) // they have been checked
		settings.Setup = fmt.Sprintf("%x", sha256.Sum256(text))
	}
	return settings
}

// differences names what differs from stored settings: the options, and then what the same options now stand for.
func (s EvalSettings) differences(stored EvalSettings) (options, contents []string) {
	contents = s.Contents.Differences(stored.Contents)
	if stored.Contents == nil {
		contents = []string{Self}
	}
	if s.Problems != stored.Problems {
		contents = append(contents, "problems")
	}
	if stored.Contents != nil && Differences(stored.Scoring, s.Scoring) != nil {
		contents = append(contents, "reward or metric")
	}
	// These are no options, and the contents cover them.
	stored.Scoring = s.Scoring
	stored.Contents = s.Contents
	stored.Problems = s.Problems
	stored.PolicyVersion = s.PolicyVersion
	stored.Setup = s.Setup
	return Differences(stored, s), contents
}
