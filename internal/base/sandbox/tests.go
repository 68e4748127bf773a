package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Tests are Python code that raises an exception if a solution is wrong.
type Tests struct {
	Code string
	// Starter is code that the solution goes on from, and Function names the one in it that is to be written.
	// Without them, the tests take from the solution each name that they do not define.
	Starter, Function string
}

// Passes reports whether a solution, given as blocks of code, passes the tests.
// The error is for a failure of the sandbox, or for tests that no solution could pass.
//
// The solution runs in one process and the tests in another, the judge. The solution's process is never sent the
// tests, and all that it writes goes to the judge as the answer to a call. Only the judge gives a verdict.
func (s *Sandbox) Passes(ctx context.Context, tests Tests, blocks []string) (bool, error) {
	e, err := s.takeTurn(ctx)
	if err != nil {
		return false, err
	}
	defer endTurn()
	judge, err := startProcess(ctx, e, map[string]any{
		"role": "judge", "starter": tests.Starter, "function": tests.Function, "code": tests.Code,
	})
	if err != nil {
		return false, err
	}
	solution, err := startProcess(ctx, e, map[string]any{
		"role": "solution", "starter": tests.Starter, "function": tests.Function,
		"blocks": append([]string{}, blocks...),
	})
	if err != nil {
		_, _ = judge.stop() // the first failure is the one to report
		return false, err
	}
	passed, err := relay(judge, solution)
	_, solutionErr := solution.stop()
	_, judgeErr := judge.stop()
	if err = cmp.Or(solutionErr, judgeErr, err); err != nil {
		return false, err
	}
	return passed, nil
}

// A call may hold NaN, which Python's JSON has and Go's does not, so it is known by its start.
var callStart = []byte(`{"ask":`)

// relay takes the judge's calls to the solution and the answers back, until there is a verdict.
func relay(judge, solution *process) (passed bool, err error) {
	answered := false
	line := judge.receive()
	for bytes.HasPrefix(line, callStart) {
		solution.send(line)
		answer := solution.receive()
		if answer == nil {
			return false, nil
		}
		judge.send(answer)
		answered = true
		line = judge.receive()
	}
	var verdict struct {
		Passed bool
		Unfit  string
	}
	_ = json.Unmarshal(line, &verdict) // there is none if an answer has used up the judge's time or memory
	switch {
	case verdict.Unfit != "":
		return false, fmt.Errorf("the tests cannot be run: %s", verdict.Unfit)
	case !answered:
		return false, errors.New("the tests ended without using the solution")
	}
	return verdict.Passed, nil
}
