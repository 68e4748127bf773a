package toolbox

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A Command is a tool that the config file declares. Its arguments go to its standard input as JSON, and never into its command line.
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
			return usage.Errorf("the command %s needs run and description, and any parameters must be a schema with \"type: object\"", name)
		}
	}
	return nil
}

func (c Command) tool(name string, secrets secret.Filter) (rollout.Tool, error) {
	words, err := python.Words(c.Run)
	if err != nil {
		return nil, usage.Errorf("the tool %s: %w", name, err)
	}
	spec := rollout.ToolSpec{Name: name, Description: c.Description, Parameters: json.RawMessage(`{"type":"object","properties":{}}`)}
	if c.Parameters != nil {
		if spec.Parameters, err = json.Marshal(c.Parameters); err != nil {
			return nil, usage.Errorf("the parameters of the tool %s: %w", name, err)
		}
	}
	return newChecked(spec, func(ctx context.Context, arguments json.RawMessage) (string, error) {
		out, err := python.Run(ctx, "the tool", child(words, secrets), string(arguments)+"\n")
		return strings.TrimSpace(out), err
	})
}

// child returns the command of a user's program, which inherits only the secrets that the user passes on.
func child(words []string, secrets secret.Filter) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = secrets.Environ()
	return cmd
}
