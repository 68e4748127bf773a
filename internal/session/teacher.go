package session

import (
	"context"
	"io"
	"time"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/teacher"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

func (s *Session) teacherIsServed() bool {
	return s.Options.Models.Has(s.Options.TeacherURL(), s.Options.Teacher)
}

// openTeacher comes before the student's worker, which then plans for the memory that is left.
// The context that it returns ends if the teacher's worker is lost.
func (s *Session) openTeacher(ctx context.Context, log io.Writer) (_ context.Context, err error) {
	o := &s.Options
	if !s.teacherIsServed() {
		settings := s.loadingConfig(o.Teacher)
		if err := settings.Check(); err != nil {
			return nil, usage.Errorf("--teacher: %w", err)
		}
		s.teacher, ctx, err = teacher.Start(ctx, settings, s.Show, log)
		return ctx, err
	}
	choice := models.Choice{Server: o.TeacherURL(), KeyFlag: "key_env, under models in --config"}
	if choice.Server == "" {
		choice.Model = o.Teacher
	}
	patience := models.Patience{RetryFor: 30 * time.Second, Timeout: o.Timeout}
	chain, err := models.Open(ctx, o.Models, choice, patience, false)
	if err == nil {
		s.teacher = teacher.OnServer(chain)
	}
	return ctx, err
}

// checkTeacher needs the student's worker.
func (s *Session) checkTeacher(ctx context.Context) error {
	if s.teacher == nil {
		return nil
	}
	ids, err := s.Worker.Tokenize(ctx, teacher.Probe)
	if err != nil {
		return err
	}
	text, err := s.Worker.Detokenize(ctx, ids)
	if err != nil {
		return err
	}
	return s.teacher.CheckTokenizer(ctx, ids, text)
}

func (s *Session) closeTeacher() {
	s.teacher.Close()
	s.teacher = nil
}

// AskTeacher returns the teacher's logprobs of the tokens that the policy has sampled in each episode.
func (s *Session) AskTeacher(ctx context.Context, episodes []rollout.Episode) ([]grpo.TokenValues, error) {
	if s.teacher == nil {
		return nil, usage.Errorf("a teacher scores token ids, which only a model that rltool loads has; " +
			"leave --server out, or use another --metric")
	}
	return s.teacher.Logprobs(ctx, episodes)
}
