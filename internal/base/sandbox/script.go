package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// A Result is how a program ran.
type Result struct {
	// Output is the start of what it printed, and then the value of its last expression.
	Output string
	// Error is a line about the exception or the limit that ended it, or is empty.
	Error string
}

// Run runs a program. The error is for a failure of the sandbox, and never for one of the program.
func (s *Sandbox) Run(ctx context.Context, code string) (Result, error) {
	e, err := s.takeTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer endTurn()
	return runScript(ctx, e, code)
}

func runScript(ctx context.Context, e engine, code string) (Result, error) {
	p, err := startProcess(ctx, e, map[string]string{"role": "script", "code": code})
	if err != nil {
		return Result{}, err
	}
	var report struct{ Error string }
	finished := json.Unmarshal(p.receive(), &report) == nil
	timedOut, err := p.stop()
	if err != nil {
		return Result{}, err
	}
	result := Result{Output: strings.ToValidUTF8(p.output.String(), "\uFFFD")}
	if p.printed > keptOutputBytes {
		result.Output += "\n[the rest of the output is left out]\n"
	}
	switch {
	case p.printed > maxOutputBytes:
		result.Error = "the program printed too much"
	case finished:
		result.Error = fmt.Sprintf("%.400s", report.Error)
	case timedOut:
		result.Error = "the program ran out of time"
	default:
		result.Error = "the program was killed, or ended abruptly"
	}
	return result, nil
}
