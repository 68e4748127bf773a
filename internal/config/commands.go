package config

import "github.com/rltool/rltool/internal/base/usage"

// A Command is a tool that the config file declares.
// Its arguments go to its standard input as JSON, and never into its command line.
type Command struct {
	Run         string         `json:"run" yaml:"run"`
	Description string         `json:"description" yaml:"description"`
	Parameters  map[string]any `json:"parameters,omitempty" yaml:"parameters"`
	HighRisk    bool           `json:"high_risk,omitempty" yaml:"high_risk"`
}

// Commands holds them by the tools' names.
type Commands map[string]Command

// Check refuses a declaration that is not whole. Its program is looked for only if it is used.
func (all Commands) Check() error {
	for name, c := range all {
		if c.Run == "" || c.Description == "" || c.Parameters != nil && c.Parameters["type"] != "object" {
			return usage.Errorf("the command %s needs run and description, "+
				"and any parameters must be a schema with \"type: object\"", name)
		}
	}
	return nil
}
