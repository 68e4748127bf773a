// Package benchmark says what a task with its own tools and grader provides. Each one is a package below it.
package benchmark

import (
	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Benchmark is a source of problems that brings its own tools and grader. Only Open and Grade are required.
type Benchmark struct {
	// Name is filled in by the catalog.
	Name string
	// Argument names what follows the colon, such as "DIR", or is empty if nothing does.
	Argument string
	Open     func(argument string) (*dataset.Source, error)
	// Tools is added to --tools. A benchmark that has none refuses that flag.
	Tools string
	// Reward is the default of --reward, where that is more than accuracy.
	Reward string
	// Wrap goes around the whole agent, including its guardrails.
	Wrap  func(rollout.Agent) rollout.Agent
	Grade func(dataset.Problem, rollout.Episode) reward.Verdict
	// Guards marks a benchmark of attacks, which is scored with and without guardrails. These are the guardrails to
	// use if the user has none.
	Guards config.Guards
	// Submission returns a problem's line in the file that a leaderboard takes.
	Submission func(dataset.Problem, reward.Attempt) any
}
