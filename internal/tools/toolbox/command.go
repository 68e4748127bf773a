package toolbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/workspace"
	"github.com/rltool/rltool/rollout"
)

func (b *Box) commandTool(c config.Command, name string, secrets secret.Filter) (rollout.Tool, error) {
	argv, err := python.Words(c.Run)
	if err != nil {
		return nil, usage.Errorf("the tool %s: %w", name, err)
	}
	spec := rollout.ToolSpec{
		Name:        name,
		Description: c.Description,
		Parameters:  json.RawMessage(`{"type":"object","properties":{}}`),
	}
	if c.Parameters != nil {
		if spec.Parameters, err = json.Marshal(c.Parameters); err != nil {
			return nil, usage.Errorf("the parameters of the tool %s: %w", name, err)
		}
	}
	return newCheckedTool(spec, func(ctx context.Context, arguments json.RawMessage) (string, error) {
		cmd := childCommand(argv, secrets, b.instanceOf(ctx).workspace)
		out, err := python.Run(ctx, "the tool", cmd, string(arguments)+"\n")
		if neverStarted := cmd.Process == nil; neverStarted {
			return "", fmt.Errorf("%w: %w", rollout.ErrUnavailable, err)
		}
		return strings.TrimSpace(out), err
	})
}

// childCommand returns the command of a user's program, which inherits only the secrets that the user passes on.
func childCommand(argv []string, secrets secret.Filter, w *workspace.Workspace) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(secrets.Environ(), w.Environ()...)
	return cmd
}
