// Package session opens and closes what options name: data, an agent with its tools, rewards, and the servers that
// hold the model. Every command that needs one of these gets it here.
package session

import (
	"io"

	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/teacher"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Session is one command's options, and what has been opened of the things that they name. It is to be closed.
type Session struct {
	Options config.Options
	// Given says which options the user has set.
	Given config.Given
	Show  *display.Display
	// Setting is for the agent.
	Setting Setting

	// Run is the stored run whose result answers, or nil.
	Run *Run
	// Revision is the model's, once it is known, so that every worker loads the same one.
	Revision string

	// SamplesMuch is set by a command that runs enough episodes to repay the start of vLLM.
	SamplesMuch bool
	withoutVLLM bool

	// OpenAgent sets this.
	Agent *assembly.Agent
	// Env is that of --env, which OpenAgent opens, or a program's own. TryEnv sets WorldTools.
	Env        rollout.Env
	WorldTools []rollout.Tool
	watch      *watch
	// OpenRewards sets these. Judge is nil unless a reward asks one.
	Grader *reward.Grader
	Reward reward.Mix
	Judge  *models.Chain
	metric openedMetric
	// These hold a model that rltool loads, while it is in use.
	Worker *worker.Worker
	Fleet  *fleet.Fleet
	// teacher is that of --teacher, for as long as the worker runs.
	teacher *teacher.Teacher
	// Sampler is the --server that samples, or the one that rltool has chosen. It is empty for the built-in one.
	Sampler string
	// Adapter is the folder of Run's result while that is served, and Version counts its updates.
	Adapter string
	Version int
}

// New returns a session that has opened nothing. It writes its progress, for a person to read, to progress.
func New(options config.Options, given config.Given, progress io.Writer) *Session {
	return &Session{Options: options, Given: given, Show: display.New(progress), watch: newWatch()}
}

// NothingGiven is for options that have come from a program, and are complete.
func NothingGiven(string) bool { return false }

// Close stops the programs and servers of the agent, its environment and the rewards.
// That cannot fail in a way that matters.
func (s *Session) Close() {
	s.Show.Clear()
	if s.Grader != nil {
		_ = s.Grader.Close()
	}
	_ = s.Yardstick().Reward.Close()
	s.Judge.Close()
	if s.Agent != nil {
		_ = s.Agent.Close()
	}
	s.closeEnv()
}
