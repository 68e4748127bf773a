package trainer

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// Resume returns the job that continues a run. The session has the run's options, with any changes.
// A change that would alter what the run does is refused, and so is changed data.
func Resume(ctx context.Context, s *session.Session, stored *session.Run) (*Job, error) {
	o, dir := &s.Options, stored.Dir
	job := &Job{session: s, options: o, resumed: stored, open: stored.Open.Without(s.Given)}
	if stored.AtStep {
		return nil, usage.Errorf("a run resumes from its last step, since going back would delete the later ones; "+
			"give --resume %s, or start a new run with --init %s", dir, stored.Ref)
	}
	if err := stored.CheckTrust(*o, session.NothingGiven); err != nil {
		return nil, err
	}
	if link := dir.LinkOut(); link != "" && !o.TrustRun {
		return nil, usage.Errorf("%s links to somewhere outside the run, where resuming would write and delete; "+
			"if you made that link, add --trust-run", link)
	}
	// The stored options are resolved, so the first command's own flags must be too, or they would count as changes.
	// Any error comes again in prepare.
	if o.Reward != stored.Options.Reward {
		_ = session.UseBenchmarkReward(o)
	}
	_ = o.ResolveTraining()
	if err := job.checkChanges(); err != nil {
		return nil, err
	}
	init := o.Init
	if _, err := run.FindAdapter(dir.Path(run.InitDir)); err == nil {
		init = dir.Path(run.InitDir)
	}
	if err := job.prepare(ctx, init); err != nil {
		return nil, err
	}
	if err := job.checkDataUnchanged(); err != nil {
		job.close()
		return nil, err
	}
	if len(job.Source.Notices) == 0 {
		job.Source.Notices = stored.DataNotices
		job.Notices = slices.Concat(stored.DataNotices, job.Notices)
	}
	job.Source.Name = stored.Data
	o.Out = string(dir)
	s.Revision = stored.ModelRevision
	job.noteUnusedOptions()
	return job, nil
}

func (j *Job) checkChanges() error {
	o, dir := j.options, j.resumed.Dir
	if o.Out != j.resumed.Options.Out && run.Dir(o.Out) != dir {
		return usage.Errorf("a resumed run stays in its folder; "+
			"leave --out out, or start a new run with --init %s", dir)
	}
	changed := run.Differences(canonical(j.resumed.Options), canonical(*o))
	if slices.Contains(changed, "epochs") && !slices.Contains(changed, "steps") {
		o.Steps = 0
	}
	var refused []string
	for _, name := range changed {
		option := config.Find(name)
		if option.Has(config.Length) {
			j.extended = true
		} else if !option.Has(config.Resumable) {
			refused = append(refused, name)
		}
	}
	if refused != nil {
		return usage.Errorf("--%s would alter the run, so it cannot change on --resume; "+
			"leave it out, or start a new run with --init %s", strings.Join(refused, ", --"), dir)
	}
	return nil
}

// urlSecrets matches a URL, and apart from it the query and the options that follow.
var urlSecrets = regexp.MustCompile(`(https?://[^\s,?#]*)[^\s,]*`)

// canonical leaves out what is no part of what a run does: how a path is spelled, where a teacher's server
// is, and how a tool's server gets its key.
func canonical(o Options) Options {
	o.Tools = urlSecrets.ReplaceAllString(o.Tools, "$1")
	if o.TeacherURL() != "" {
		o.Teacher = "a server"
	}
	return session.WithWholePaths(o)
}

func (j *Job) checkDataUnchanged() error {
	const changed = "--%s %s has changed since the run began; restore it, or start a new run with --init %s"
	if j.Source.SHA256 != j.resumed.DataSHA256 {
		return usage.Errorf(changed, "data", j.options.Data, j.resumed.Dir)
	}
	if j.EvalSHA256 != j.resumed.EvalDataSHA256 {
		return usage.Errorf(changed, "eval-data", j.options.EvalData, j.resumed.Dir)
	}
	return nil
}
