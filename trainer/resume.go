package trainer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// These options say how long a run is or where it runs, and not what it does.
var (
	lengthOptions = []string{"steps", "epochs", "time"}
	placeOptions  = []string{
		"out", "device", "precision", "memory", "python", "timeout", "report", "reward-timeout", "judge-server", "trust-remote-code",
		"server", "server-args", "concurrency", "nproc", "fsdp", "learner", "models", "agent-timeout", "tool-timeout",
		"key-env", "judge-key-env", "pass-env",
	}
)

// Resume returns the job that continues the run of that path or name. It calls change with the run's options.
// Any change that would alter what the run does is refused, and so is changed data.
func Resume(ctx context.Context, name string, change func(*Options) error, progress io.Writer) (*Job, error) {
	was, err := OpenRun(name)
	if err != nil {
		return nil, err
	}
	job := &Job{options: was.Options, progress: progress, resumed: was}
	o, dir := &job.options, was.Dir
	if err := change(o); err != nil {
		return nil, err
	}
	if err := was.CheckTrust(*o, func(string) bool { return false }); err != nil {
		return nil, err
	}
	if link := dir.LinkOut(); link != "" && !o.TrustRun {
		return nil, usage.Errorf("%s links to somewhere outside the run, where resuming would write and delete; if you made that link, add --trust-run", link)
	}
	if o.Reward != was.Options.Reward {
		_ = o.takeBenchmarksReward() // as below
	}
	_ = o.resolveAlgorithm() // so that the first command's own flags are no change; prepare reports any error
	if err := job.checkChanges(was.Options, dir); err != nil {
		return nil, err
	}
	init := o.Init
	if _, err := run.FindAdapter(dir.Path(run.InitDir)); err == nil {
		init = dir.Path(run.InitDir)
	}
	if err := job.prepare(ctx, init); err != nil {
		return nil, err
	}
	if job.Source.SHA256 != was.DataSHA256 || job.evalSHA256 != was.EvalDataSHA256 {
		job.close()
		flag, path := "data", o.Data
		if job.Source.SHA256 == was.DataSHA256 {
			flag, path = "eval-data", o.EvalData
		}
		return nil, usage.Errorf("--%s %s has changed since the run began; restore it, or start a new run with --init %s", flag, path, dir)
	}
	if len(job.Source.Notices) == 0 {
		job.Source.Notices, job.Notices = was.DataNotices, slices.Concat(was.DataNotices, job.Notices)
	}
	job.Source.Name, o.Out = was.Data, string(dir)
	return job, nil
}

// urlSecrets matches a URL, and apart from it the query and the options that follow.
var urlSecrets = regexp.MustCompile(`(https?://[^\s,?#]*)[^\s,]*`)

func (j *Job) checkChanges(was Options, dir run.Dir) error {
	o := &j.options
	if o.Out != was.Out && run.Dir(o.Out) != dir {
		return usage.Errorf("a resumed run stays in its folder; leave --out out, or start a new run with --init %s", dir)
	}
	// How a tool's server gets its key is no part of what the run does.
	now := *o
	was.Tools, now.Tools = urlSecrets.ReplaceAllString(was.Tools, "$1"), urlSecrets.ReplaceAllString(now.Tools, "$1")
	changed := run.Differences(was.withWholePaths(), now.withWholePaths())
	j.extended = slices.ContainsFunc(changed, func(name string) bool { return slices.Contains(lengthOptions, name) })
	if slices.Contains(changed, "epochs") && !slices.Contains(changed, "steps") {
		o.Steps = 0
	}
	changed = slices.DeleteFunc(changed, func(name string) bool { return slices.Contains(slices.Concat(lengthOptions, placeOptions), name) })
	if len(changed) > 0 {
		return usage.Errorf("--%s would alter the run, so it cannot change on --resume; leave it out, or start a new run with --init %s", strings.Join(changed, ", --"), dir)
	}
	return nil
}

// recover takes up the last state whose checkpoint is whole. It changes no file.
func (l *loop) recover() error {
	state, notice, err := l.dir.LastGood()
	if err != nil {
		return err
	}
	if taken := state.Step - state.StageFrom; state.Stage == len(l.stages())-1 && l.options.Steps > 0 && l.options.Steps < taken {
		return usage.Errorf("--steps %d is fewer than the %d that the run has taken", l.options.Steps, taken)
	}
	if notice != "" {
		l.show.Notice(notice)
	}
	l.state, l.history, l.recovered = state, nil, true
	l.clock = clock{
		started: time.Now().Add(-duration(state.Seconds)), scoring: duration(state.ScoringSeconds), validating: l.clock.validating,
	}
	steps, err := run.ReadLines[metrics](l.dir.Path(run.MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, m := range steps {
		if m.Step > state.StageFrom && m.Step <= state.Step {
			l.remember(m)
		}
	}
	return err
}

// A keptResult is the copy of a finished run's result, and its last step.
type keptResult struct {
	folder run.Dir
	step   int
}

// rewind removes what came after a recovered state. It waits for the worker, so that a resume that cannot start costs nothing.
func (l *loop) rewind() error {
	if !l.recovered {
		return nil
	}
	_, finished := l.dir.Finished()
	kept, err := l.dir.KeepResult(l.state)
	if err != nil {
		return fmt.Errorf("keeping the run's result so far: %w", err)
	}
	if finished {
		l.extending = keptResult{kept, l.state.Step}
	}
	l.state.Status = run.Running
	return l.dir.Rewind(l.state)
}
