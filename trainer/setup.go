package trainer

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Setup has a digest of each thing that shapes an episode or its score, by a name for people.
// Stored episodes are used again only under the same one.
type Setup map[string]string

// AgentSetup returns the digests of the agent, its tools and its guards, and of rltool itself,
// which holds the grader's rules and the built-in agents and rewards.
func (o *Options) AgentSetup(ctx context.Context, tools []rollout.Tool, examples []dataset.Problem) Setup {
	agentName := o.Agent
	if program.Is(agentName) {
		agentName, _, _ = strings.Cut(agentName, ":")
	}
	agent := digest.New(ctx, agentName, o.Agents, o.System, o.MaxTokens, o.MaxTurns, o.Think, o.ContextBudget, examples, o.outsideModels())
	programs := append(o.innerPrograms(), o.Agent)

	toolset := digest.New(ctx, demo.Offers(tools))
	if tools != nil {
		toolset = digest.New(ctx, demo.Offers(tools), o.ToolTimeout)
	}
	for _, source := range catalog.Standard().Tools(o.Commands).Sources(o.Tools) {
		path, _, _ := strings.Cut(source.Argument, "?")
		toolset.Program(source.Program).Path(path)
		programs = append(programs, source.Argument) // that of delegate
	}
	if benchmark, _ := benchmarkOf(o.Data); benchmark.Tools != "" {
		toolset.Path(LocalPath(o.Data))
	}
	for _, name := range programs {
		if _, line, _ := strings.Cut(name, ":"); program.Is(name) {
			agent.Program(python.Split(line))
		}
	}
	return Setup{"agent": agent.String(), "tools": toolset.String(), "guards": digest.New(ctx, o.Guards).String(), Self: SelfDigest()}
}

// Self is the name in a Setup of the running program. One that uses the library has its own rewards and agents in there too.
const Self = "rltool"

// SelfDigest returns the digest of the running program.
var SelfDigest = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return digest.New(context.Background()).Path(path).String()
})

// outsideModels says which model answers for each that the agents and guards name.
func (o *Options) outsideModels() map[string][][2]string {
	var names []string
	for _, spec := range o.Agents {
		names = append(names, spec.Model)
	}
	for _, guard := range o.Guards {
		names = append(names, guard.Model)
	}
	named := map[string][][2]string{}
	for _, name := range names {
		named[name] = o.Models.Answering(name)
	}
	return named
}

// ModelSetup returns the digests of a model that a worker has loaded, and of how it computes.
func (o *Options) ModelSetup(ctx context.Context, loaded *worker.Worker) Setup {
	sampler := o.Server
	if sampler != "" && !fleet.IsEngine(sampler) {
		sampler = "a server" // which has been proved to serve this model, wherever it is
	}
	return Setup{
		"model":     digest.New(ctx, loaded.Revision, o.Quant).Model(o.Model).String(),
		"precision": digest.New(ctx, loaded.Precision).String(),
		"server":    digest.New(ctx, sampler, o.ServerArgs).String(),
	}
}

// Differences names what differs from another setup.
func (s Setup) Differences(other Setup) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != other[name] {
			names = append(names, name)
		}
	}
	return names
}

// A change is a difference in the setup, which was found after a step.
type change struct {
	Step    int      `json:"step"`
	Changed []string `json:"changed"`
}

func (c change) String() string {
	return fmt.Sprintf("after step %d there was a change of %s; the scores before and after training were both taken with the new one",
		c.Step, strings.Join(c.Changed, ", "))
}

func (l *loop) currentSetup(ctx context.Context) Setup {
	o := &l.options
	setup := o.AgentSetup(ctx, l.tools, l.examples)
	maps.Copy(setup, l.loaded)
	judge := o.Models[o.JudgeModel]
	rewards := digest.New(ctx, o.JudgeServer, o.JudgeModel, judge.Server, judge.Model)
	for _, words := range l.Reward.Programs() {
		rewards.Program(words)
	}
	setup["reward"], setup["held-out problems"] = rewards.String(), l.problems
	return setup
}

// checkSetup describes the run in run.json. If the stored scores were taken with another setup, or an unknown one,
// it sets them aside, so that they are taken again and both sides are measured alike. With replay it tries the rewards too.
func (l *loop) checkSetup(ctx context.Context, replay bool) (changed bool, err error) {
	setup := l.currentSetup(ctx)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	differences := setup.Differences(l.setup)
	if differences == nil && replay && l.paysOtherwise(ctx) {
		differences = []string{"reward"}
	}
	if differences != nil && (l.state.Step > 0 || exists(l.dir.Episodes(run.Before))) {
		changed = true
		if l.setup == nil { // the first release recorded none
			differences = []string{Self}
		}
		l.changes = append(l.changes, change{l.state.Step, differences})
		l.show.Notice(fmt.Sprintf("There has been a change of %s, so the held-out problems are scored again.", strings.Join(differences, ", ")))
		if err := l.forgetScores(); err != nil {
			return false, err
		}
	}
	l.setup = setup
	return changed, l.dir.WriteJSON(run.InfoFile, l.description())
}

// forgetScores comes before run.json names the new setup, so that a crash in between leaves no stale score under it.
func (l *loop) forgetScores() error {
	_ = l.Reward.Close() // its programs start again, from their files as they are now
	kept := l.extending.folder
	if l.state.Step != l.extending.step {
		kept = ""
	}
	if err := l.dir.SetScoresAside(kept, l.state.Step); err != nil {
		return err
	}
	next := l.state
	if best := next.Best; best != nil {
		next.Best, next.Drops, next.Chosen = &run.Best{Step: best.Step, Checkpoint: best.Checkpoint}, 0, ""
	}
	return l.commit(next)
}

const replayedEpisodes = 64

// paysOtherwise reports whether a user's program now pays stored episodes differently.
// That shows a change which no digest can, as in a file that it opens or a package that it imports.
func (l *loop) paysOtherwise(ctx context.Context) bool {
	stored, _ := run.ReadLines[record](l.dir.Episodes(run.Before)) // without them nothing is stale
	programs := slices.DeleteFunc(slices.Clone(l.Reward), func(p reward.Part) bool { return reward.Mix{p}.Programs() == nil })
	for _, r := range stored[:min(len(stored), replayedEpisodes)] {
		if r.Score == nil || len(programs) == 0 {
			continue
		}
		fresh, err := programs.Score(ctx, r.Problem, []reward.Attempt{r.Attempt})
		if err != nil {
			return ctx.Err() == nil
		}
		for name, paid := range fresh[0].Parts {
			if !grpo.Tied([]float64{paid, r.Parts[name]}) {
				return true
			}
		}
	}
	return false
}
