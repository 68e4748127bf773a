package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/commandlog"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/trainer"
)

// A prepared setting is what train would make of it, short of loading the model.
type prepared struct {
	label   string
	options config.Options
	// validation and heldOut are digests of those problems, and data is one of the sources too.
	validation, heldOut, data string
	scoring                   run.Scoring
}

// check refuses a sweep if train would refuse any of its settings, or if they could not be compared.
func (s *sweep) check(ctx context.Context) error {
	defer s.Show.Clear()
	sessions, err := s.parse()
	if err != nil {
		return err
	}
	count := s.Show.Counter("Checking the settings")
	var earlier []prepared
	for i := range s.Settings {
		count(i, len(s.Settings))
		setting := &s.Settings[i]
		p, err := s.prepare(ctx, sessions[i])
		if err != nil {
			return s.explain(*setting, err)
		}
		if s.stored && p.data != setting.DataSHA256 {
			return s.explain(*setting, usage.Errorf("the data has changed since the sweep began; "+
				"restore it, or start a new sweep"))
		}
		setting.DataSHA256 = p.data
		p.label = label(setting.Values)
		if err := p.checkAgainst(earlier); err != nil {
			return err
		}
		earlier = append(earlier, p)
	}
	return nil
}

// parse returns a session for each setting. Another's sweep is refused with a list of all that it would run or reach.
func (s *sweep) parse() (sessions []*session.Session, err error) {
	var untrusted []error
	for _, setting := range s.Settings {
		options := s.optionsOf(setting)
		if s.TrustRun && (!s.stored || options["init"] != "") {
			options["trust-run"] = "true"
		}
		parsed, err := s.Parse(options, &commandlog.Log{OnProgress: s.notes.once})
		if err != nil {
			return nil, s.explain(setting, err)
		}
		sessions = append(sessions, parsed)
		if !s.foreign || s.TrustRun {
			continue
		}
		asRun := session.Run{Ref: run.Ref{Dir: s.dir}, Description: run.Description{Options: parsed.Options}}
		err = asRun.CheckTrust(parsed.Options, s.given)
		if err != nil && !slices.ContainsFunc(untrusted, func(e error) bool { return e.Error() == err.Error() }) {
			untrusted = append(untrusted, err)
		}
	}
	return sessions, errors.Join(untrusted...)
}

func (s *sweep) prepare(ctx context.Context, parsed *session.Session) (prepared, error) {
	if parsed.Options.NoEval {
		return prepared{}, usage.Errorf("--no-eval leaves a sweep nothing to report; leave it out")
	}
	parsed.UseServedModel(ctx)
	job, err := trainer.NewJob(ctx, parsed)
	if err != nil {
		return prepared{}, err
	}
	if err := job.Check(ctx); err != nil {
		return prepared{}, err
	}
	switch {
	case s.chooses() && parsed.Options.NoValidate:
		return prepared{}, usage.Errorf("a sweep chooses on validation problems; leave --no-validate out")
	case s.chooses() && job.Validation == nil:
		return prepared{}, usage.Errorf("a sweep chooses on validation problems, and %s has too few to spare %d; "+
			"it needs %d training problems, or a validation split beside its test split",
			job.Source.Name, config.LeastValidation, 10*config.LeastValidation)
	}
	p := prepared{
		options:    parsed.Options,
		validation: digestOf(ctx, job.Validation),
		heldOut:    digestOf(ctx, job.HeldOut),
		scoring:    job.Scoring(ctx),
	}
	p.data = digest.New(ctx, job.Source.SHA256, job.EvalSHA256, p.validation, p.heldOut).String()
	return p, nil
}

// digestOf identifies problems and their golds, under any --prompt.
func digestOf(ctx context.Context, problems []dataset.Problem) string {
	fingerprint := dataset.Fingerprinter(problems)
	var values []any
	for _, problem := range problems {
		values = append(values, fingerprint(problem), problem.Gold)
	}
	return digest.New(ctx, values...).String()
}

func (p prepared) checkAgainst(earlier []prepared) error {
	for _, other := range earlier {
		both := fmt.Sprintf("the settings %s and %s", other.label, p.label)
		switch {
		case p.validation != other.validation || p.heldOut != other.heldOut:
			return usage.Errorf("%s would be scored on different problems, so neither could be said to be better; "+
				"vary no option that picks the validation or the held-out problems", both)
		case unlike(other.scoring, p.scoring) != "":
			return usage.Errorf("%s could not be compared, since %s; name a --metric that holds for all",
				both, unlike(other.scoring, p.scoring))
		case run.Differences(p.options, other.options) == nil:
			return usage.Errorf("%s come to the same; leave one out", both)
		}
	}
	return nil
}

// explain says which setting an error is about, and where a resumed sweep's files were.
func (s *sweep) explain(setting run.Setting, err error) error {
	if s.chooses() {
		err = fmt.Errorf("in the setting %s: %w", label(setting.Values), err)
	}
	if here, _ := os.Getwd(); here != s.Project {
		err = fmt.Errorf("%w\nThe sweep began in %s, and its paths are relative to that", err, s.Project)
	}
	return err
}
