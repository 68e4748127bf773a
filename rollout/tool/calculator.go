package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/rollout"
)

// A calculator does exact rational arithmetic.
type calculator struct{}

func (calculator) Spec() rollout.ToolSpec {
	return rollout.ToolSpec{
		Name:        "calculator",
		Description: "Evaluate an arithmetic expression exactly.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"expression":{"type":"string",` +
			`"description":"Numbers with + - * / ^ and parentheses, such as (12 + 7) * 3"}},` +
			`"required":["expression"]}`),
	}
}

func (calculator) Call(_ context.Context, arguments json.RawMessage) (string, error) {
	var call struct{ Expression string }
	if err := json.Unmarshal(arguments, &call); err != nil || call.Expression == "" {
		return "", errors.New(`the calculator takes one string argument, "expression"`)
	}
	value, err := number.Evaluate(call.Expression)
	if err != nil {
		return "", err
	}
	if _, exact := value.FloatPrec(); !exact {
		return fmt.Sprintf("%s (about %s)", value.RatString(), value.FloatString(6)), nil
	}
	return number.Format(value), nil
}
