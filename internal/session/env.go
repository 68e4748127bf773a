package session

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/openenv"
	"github.com/rltool/rltool/internal/agents/pyenv"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/internal/session/probe"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// openEnv starts the environment that --env names, unless the session has one. A new kind is added here.
// Close closes one that is an [io.Closer].
func (s *Session) openEnv(ctx context.Context) (err error) {
	o := &s.Options
	var env rollout.Env
	switch {
	case o.Env == "" || s.Env != nil:
		return nil
	case strings.HasPrefix(o.Env, "py:"):
		env, err = pyenv.Open(ctx, o.Env, pyenv.Options{
			Python:    o.Python,
			Status:    func(status string) { s.Show.Printf("%s", status) },
			Secrets:   secrets(o),
			Timeout:   o.ToolTimeout,
			Inspected: o.Uses("py"),
		})
	case openenv.IsURL(o.Env):
		env, err = openenv.Open(ctx, o.Env, openenv.Options{
			StepTimeout:  o.ToolTimeout,
			StartTimeout: o.AgentTimeout,
			Notice:       s.Show.Notice,
		})
	case o.Env == config.GoEnv:
		err = usage.Errorf("the environment is a Go value of the program that made the run, which alone can " +
			`run it; name another with --env, or none with --env ""`)
	default:
		err = usage.Unknown("kind of environment", o.Env, "py:FILE:CLASS", "py:MODULE:CLASS", "http://HOST:PORT")
	}
	if err == nil {
		s.Env = env
	}
	return err
}

func (s *Session) closeEnv() {
	if s.Options.Env == config.GoEnv { // it is the program's own
		return
	}
	if closer, closes := s.Env.(io.Closer); closes {
		_ = closer.Close() // it only stops processes and connections
	}
	s.Env = nil
}

// checkEnv refuses what cannot go with an environment.
func checkEnv(o *config.Options) error {
	if openenv.IsURL(o.Env) { // before anything stores or shows it
		if _, err := openenv.ParseAddress(o.Env); err != nil {
			return err
		}
	}
	switch benchmark := catalog.Standard().Benchmark(o.Data).Name; {
	case o.Env == "":
		return nil
	case benchmark != "":
		return usage.Errorf("%s brings its own tools and its own grader; leave --env out", benchmark)
	case o.Shots > 0:
		return usage.Errorf("each world makes its own prompt, so another's episode is no example; " +
			"leave --shots out, and teach demonstrations with --algo sft,grpo")
	}
	return o.Agents.CheckActs(o.Agent)
}

// CheckEnvReward refuses that reward, or metric, where there is no environment.
func CheckEnvReward(o *config.Options) error {
	if o.Uses("env") && o.Env == "" {
		return usage.Errorf("the env reward is what an environment pays; name one with --env, or use another --reward")
	}
	return nil
}

// TryEnv makes one problem's world, so that a broken environment fails before it is needed, and keeps its tools.
// The user's programs among the rewards then score an episode that has done nothing in it.
func (s *Session) TryEnv(ctx context.Context, env rollout.Env, problem dataset.Problem, mix reward.Mix) error {
	world, err := env.Reset(ctx, problem, rollout.WorldSeed(problem))
	if err != nil {
		return usage.Errorf("the environment could not start on problem %s: %w", problem.ID, err)
	}
	defer world.Close()
	opening, err := rollout.OpeningOf(world)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	s.WorldTools = world.Tools()
	if err := s.Agent.CheckTools(s.WorldTools); err != nil {
		return err
	}
	if err := s.checkPay(world, mix); err != nil {
		return err
	}
	visit := rollout.Visit{Seed: rollout.WorldSeed(problem), Opening: opening}
	// Every episode is scored before a function looks into it, and the function may read what that has left.
	if scored, is := world.(rollout.ScoredWorld); is && slices.ContainsFunc(mix, reward.Part.IsProgram) {
		_, _ = scored.Score(ctx) // an error only leaves an episode unjudged
	}
	if inspected, is := world.(rollout.InspectedWorld); is {
		visit.Address = inspected.Address()
	}
	if err := probe.InWorld(ctx, mix, problem, visit); err != nil {
		return usage.Errorf("%w", err)
	}
	return nil
}

// checkPay sets the rewards against a world that can tell whether it gives any.
func (s *Session) checkPay(world rollout.World, mix reward.Mix) error {
	payer, tells := world.(interface{ Pays() bool })
	switch {
	case !tells || mix == nil:
	case !payer.Pays() && mix.Has("env"):
		return usage.Errorf("the environment has neither get_reward(self) nor step(self, reply), so the env reward " +
			"would always be 0; add one, or name a --reward that judges its episodes")
	case payer.Pays() && !mix.Has("env"):
		s.Show.Notice("The environment's own reward does not count, since --reward does not list env.")
	}
	return nil
}

// OfferedTools returns the opened agent's tools, and those of its worlds once one has been tried.
// They are for their descriptions.
func (s *Session) OfferedTools() []rollout.Tool { return slices.Concat(s.Agent.Tools, s.WorldTools) }

// envDigest knows a class by its name and the content of its files, wherever those are.
func (s *Session) envDigest(ctx context.Context) string {
	o := &s.Options
	class, isClass := s.Env.(*pyenv.Env)
	if !isClass {
		return digest.New(ctx, o.Env, o.ToolTimeout).String()
	}
	name := o.Env[strings.LastIndexByte(o.Env, ':')+1:]
	return digest.New(ctx, name, o.ToolTimeout).Program(class.Files()).String()
}
