// Package extension is how benchmarks, further tools and the context budget reach the core, which imports none of them.
package extension

import (
	"context"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/guard"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// The command fills these in before it starts, and nothing changes them afterwards.
var (
	// Benchmarks are kinds of --data, and Toolmakers kinds of --tools, by the name before the colon.
	Benchmarks = map[string]Benchmark{}
	Toolmakers = map[string]Toolmaker{}
	// Budget keeps each of an agent's requests within so many tokens.
	Budget func(a rollout.Agent, tokens int) rollout.Agent
)

// A Benchmark is a source of problems that brings its own tools and grader. Only Open and Grade are required.
type Benchmark struct {
	// Argument names what follows the colon, such as "DIR", or is empty if nothing does.
	Argument string
	Open     func(argument string) (*dataset.Source, error)
	// Tools joins --tools, which a benchmark without any refuses. Reward is the default of --reward, where that is more than accuracy.
	Tools, Reward string
	// Wrap goes round the whole agent, its guardrails too.
	Wrap  func(rollout.Agent) rollout.Agent
	Grade func(dataset.Problem, rollout.Episode) reward.Verdict
	// Guards marks a benchmark of attacks. It is scored with and without guardrails, which are these unless the user has some.
	Guards guard.Rules
	// Submission returns a problem's line in the file that a leaderboard takes.
	Submission func(dataset.Problem, reward.Attempt) any
}

// BenchmarkOf returns the benchmark that a --data names, and its name. For any other source both are zero.
func BenchmarkOf(data string) (Benchmark, string) {
	name, _, hasArgument := strings.Cut(data, ":")
	if b, known := Benchmarks[name]; known && (hasArgument || b.Argument == "") {
		return b, name
	}
	return Benchmark{}, ""
}

// Open is [dataset.Open], which also knows the benchmarks.
func Open(ctx context.Context, data string, options dataset.Options) (*dataset.Source, error) {
	b, name := BenchmarkOf(data)
	if name == "" {
		return dataset.Open(ctx, data, options)
	}
	source, err := b.Open(strings.TrimPrefix(data[len(name):], ":"))
	if err != nil {
		return nil, err
	}
	source.Name = data
	for _, split := range append(source.Splits(), "") {
		problems, _ := source.Problems(split, "") // a source has splits, or else problems under none
		for i := range problems {
			problems[i].Benchmark = name
		}
	}
	return source, nil
}
