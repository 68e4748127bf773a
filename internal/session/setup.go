package session

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// AgentSetup returns the digests of the opened agent, its tools, guards and environment, and of rltool itself,
// which holds the grader's rules and the built-in agents and rewards.
func (s *Session) AgentSetup(ctx context.Context) run.Setup {
	setup := run.Setup{
		"agent":  s.agentDigest(ctx),
		"tools":  s.toolsDigest(ctx),
		"guards": digest.New(ctx, s.Options.Guards).String(),
		run.Self: SelfDigest(),
	}
	if s.Options.Env != "" {
		setup["environment"] = s.envDigest(ctx)
	}
	return setup
}

func (s *Session) agentDigest(ctx context.Context) string {
	o := &s.Options
	name := o.Agent
	if config.IsProgram(name) { // it counts by its content, wherever it is
		name, _, _ = strings.Cut(name, ":")
	}
	values := []any{name}
	for _, option := range config.With(config.Identity) {
		if option.Name != "user" || o.User != "" { // so that an agent without one is still that of stored scores
			values = append(values, option.Value(o))
		}
	}
	agent := digest.New(ctx, append(values, s.Setting.Examples, outsideModels(o))...)

	agents := append(innerPrograms(o), o.Agent)
	for _, source := range catalog.Standard().Tools(o.Commands).Sources(o.Tools) {
		agents = append(agents, source.Argument) // that of the tool delegate is an agent
	}
	for _, name := range agents {
		if config.IsProgram(name) {
			_, line, _ := strings.Cut(name, ":")
			agent.Program(python.Split(line))
		}
	}
	return agent.String()
}

func (s *Session) toolsDigest(ctx context.Context) string {
	o := &s.Options
	values := []any{demo.Offers(s.Agent.Tools)}
	if s.Agent.Tools != nil {
		values = append(values, o.ToolTimeout)
	}
	tools := digest.New(ctx, values...)
	for _, source := range catalog.Standard().Tools(o.Commands).Sources(o.Tools) {
		path, _, _ := strings.Cut(source.Argument, "?")
		tools.Program(source.Program).Path(path)
	}
	if catalog.Standard().Benchmark(o.Data).Tools != "" {
		tools.Path(catalog.Standard().LocalPath(o.Data))
	}
	return tools.String()
}

// SelfDigest returns the digest of the running program.
var SelfDigest = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return digest.New(context.Background()).Path(path).String()
})

// outsideModels says which model answers for each that the agents and guards name.
func outsideModels(o *config.Options) map[string][][2]string {
	answering := map[string][][2]string{}
	if o.User != "" || o.Models.Has("", rollout.UserModel) {
		answering[rollout.UserModel] = o.Models.Answering(rollout.UserModel)
	}
	for _, spec := range o.Agents {
		answering[spec.Model] = o.Models.Answering(spec.Model)
	}
	for _, guard := range o.Guards {
		answering[guard.Model] = o.Models.Answering(guard.Model)
	}
	return answering
}

// ModelSetup returns the digests of the model that the worker has loaded, and of how it computes.
func (s *Session) ModelSetup(ctx context.Context) run.Setup {
	o := &s.Options
	sampler := s.Sampler
	if sampler != "" && !fleet.IsEngine(sampler) {
		sampler = "a server" // which has been proved to serve this model, wherever it is
	}
	return run.Setup{
		"model":     digest.New(ctx, s.Worker.Revision, o.Quant).Model(o.Model).String(),
		"precision": digest.New(ctx, s.Worker.Precision).String(),
		"server":    digest.New(ctx, sampler, o.ServerArgs).String(),
	}
}

// RewardDigest covers the judge, and the schemas, programs and models among some rewards.
func (s *Session) RewardDigest(ctx context.Context, mix reward.Mix) string {
	o := &s.Options
	judge := o.Models[o.JudgeModel]
	rewards := digest.New(ctx, o.JudgeServer, o.JudgeModel, judge.Server, judge.Model, mix.Schemas())
	for _, words := range mix.Programs() {
		rewards.Program(words)
	}
	whole := rewards.String()
	for _, part := range mix {
		if part.IsTeacher() || part.IsModel() {
			whole = digest.New(ctx, whole, s.partDigest(ctx, part)).String()
		}
	}
	return whole
}
