// Package interpreter lets a model run Python code in the sandbox.
package interpreter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rltool/rltool/internal/base/sandbox"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "python".
var Toolmaker = kit.Maker{Open: open}

const description = "Runs Python code and returns what it prints. Each call starts afresh."

const parameters = `{"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}`

type call struct{ Code string }

func open(ctx context.Context, _ string, setting kit.Setting) (kit.Kit, error) {
	box := &sandbox.Sandbox{Python: setting.Python, Status: setting.Notice}
	if _, err := box.Open(ctx); err != nil {
		return kit.Kit{}, err
	}
	run := func(ctx context.Context, c call) (string, error) {
		result, err := box.Run(ctx, c.Code)
		if err != nil { // the episode then fails, and is not scored
			return "", fmt.Errorf("%w: %w", rollout.ErrUnavailable, err)
		}
		return observation(result)
	}
	return kit.Kit{
		Tools:     []rollout.Tool{kit.NewTool("python", description, parameters, run)},
		KeepsTime: true,
		Close:     func() { _ = box.Close() },
	}, nil
}

func observation(result sandbox.Result) (string, error) {
	printed := strings.TrimRight(result.Output, "\n")
	switch {
	case result.Error == "":
		return cmp.Or(printed, "(no output)"), nil
	case printed == "":
		return "", errors.New(result.Error)
	}
	return "", fmt.Errorf("%s\nIt had printed:\n%s", result.Error, printed)
}
