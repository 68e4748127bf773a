// Package trainer trains a LoRA adapter by SFT, GRPO or its kin, and says whether the model improved.
//
// To read it, start with loop.go, which is the algorithm. job.go prepares a run, training.go supervises it,
// and stages.go puts a loop together for each stage and takes the held-out scores around them.
package trainer

import (
	"context"
	"io"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
)

type (
	// Options are the flags of "rltool train", under the same names. Start from [Defaults].
	Options = config.Options
	// A Result is what a finished run found, as "rltool train --json" prints it.
	Result = run.Result
)

// Defaults returns the options of a bare "rltool train".
func Defaults() Options { return config.Defaults() }

// PrepareIn is [Prepare] for episodes that act in an environment, which becomes the Env of the job's runner.
// As under --env, the default reward is what the environment pays, and without data it makes its problems from seeds.
func PrepareIn(ctx context.Context, env rollout.Env, options Options, progress io.Writer) (*Job, error) {
	options.Env = config.GoEnv
	s := session.New(options, session.NothingGiven, progress)
	s.Env = env
	return prepareForProgram(ctx, s)
}

// Prepare checks the options and reads the data. It loads no model and writes no run, but starts any MCP server,
// which [Job.Run] stops. The job writes its progress, for a person to read, to progress.
func Prepare(ctx context.Context, options Options, progress io.Writer) (*Job, error) {
	return prepareForProgram(ctx, session.New(options, session.NothingGiven, progress))
}

func prepareForProgram(ctx context.Context, s *session.Session) (*Job, error) {
	s.Given = func(name string) bool { return name == "system" } // since an empty one is a choice too
	job, err := NewJob(ctx, s)
	if err == nil { // a program cannot say that it has left these open, since their zero is a choice too
		job.open.Staleness = false
		job.open.InOrder = false
	}
	return job, err
}
