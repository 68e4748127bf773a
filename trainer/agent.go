package trainer

import (
	"cmp"
	"context"
	"io"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/agents/guard"
	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// These are sections of the config file.
type (
	// Commands are tools that run a program, by name.
	Commands = config.Commands
	// A Command is one of them.
	Command = config.Command
	// Guards are guardrails, in the order in which they apply.
	Guards = config.Guards
	// A Guard is one of them.
	Guard = config.Guard
)

// A Setting is what an agent meets beside its options.
type Setting struct {
	// Examples are the worked problems of Shots.
	Examples []dataset.Problem
	// Training keeps an outside model's fallbacks from answering.
	Training bool
	// Ask puts a guardrail's escalation to a person. Without it, each is denied.
	Ask func(ctx context.Context, question string) bool
	// Keeps lets memories and notes outlast an episode. Otherwise each has its own copy.
	Keeps bool
	// Private lists more files and folders with golds than the options name, which no tool may show to the model.
	Private []string
	// Progress hears what the user should know about the tools.
	Progress io.Writer
}

const leastBudget = 256

// resolveAgent fills in the agent's defaults, and refuses what can be refused without starting anything.
func (o *Options) resolveAgent() error {
	if err := o.takeBenchmarksTools(); err != nil {
		return err
	}
	if o.Agent == "" {
		if o.Agent = "direct"; o.Tools != "" || o.Data == "wordmath" {
			o.Agent = "tool"
		}
	}
	if o.Agents.NeedTools(o.Agent) {
		o.Tools = cmp.Or(o.Tools, "calculator")
	}
	if o.Think {
		o.MaxTokens = cmp.Or(o.MaxTokens, 2048)
	}
	switch o.MaxTokens = cmp.Or(o.MaxTokens, 512); {
	case o.MaxTokens < 0 || o.MaxTurns < 1:
		return usage.Errorf("--max-tokens %d and --max-turns %d must both be 1 or more", o.MaxTokens, o.MaxTurns)
	case o.AgentTimeout <= 0 || o.ToolTimeout <= 0:
		return usage.Errorf("--agent-timeout and --tool-timeout must be lengths of time, such as 90s")
	case o.Shots < 0 || o.Shots > 64:
		return usage.Errorf("--shots %d is out of range; use 0 to 64", o.Shots)
	case o.ContextBudget != 0 && o.ContextBudget < leastBudget:
		return usage.Errorf("--context-budget %d leaves no room for a conversation; use %d tokens or more", o.ContextBudget, leastBudget)
	case o.Shots > 0 && program.Is(o.Agent):
		return usage.Errorf("a program writes its own prompts; leave --shots out")
	}
	return cmp.Or(o.checkPassEnv(), o.Agents.Check(), o.Commands.Check(), guard.Check(o.Guards), o.Models.Check(), catalog.Standard().Tools(o.Commands).Check(o.Tools))
}

// Runner resolves the agent's options, and returns a greedy runner that lacks only its policy.
// Its agent is an io.Closer, which stops the programs and servers that it has started.
func (o *Options) Runner(ctx context.Context, setting Setting) (rollout.Runner, error) {
	if err := o.resolveAgent(); err != nil {
		return rollout.Runner{}, err
	}
	benchmark, _ := benchmarkOf(o.Data)
	built, err := assembly.Open(ctx, assembly.Options{
		Agent: o.Agent, Tools: o.Tools, Agents: o.Agents, Available: catalog.Standard().Tools(o.Commands), Guards: o.Guards, Models: o.Models,
		MaxTurns: o.MaxTurns, ContextBudget: o.ContextBudget, AgentTimeout: o.AgentTimeout, ToolTimeout: o.ToolTimeout, Timeout: o.Timeout,
		Examples: setting.Examples, FallsBack: !setting.Training, Ask: setting.Ask,
		Benchmark: benchmark, Setting: kit.Setting{
			Keeps: setting.Keeps, Python: o.Python, Secrets: o.Secrets(), Private: append(o.DataPaths(), setting.Private...),
			Notice: display.New(cmp.Or(setting.Progress, io.Discard)).Notice,
		},
	})
	if err != nil {
		return rollout.Runner{}, err
	}
	return rollout.Runner{Agent: built, System: o.System, Sampling: rollout.Sampling{MaxTokens: o.MaxTokens, Think: o.Think}}, nil
}

// Examples returns the first Shots training problems that have a reply to show, and the other problems.
func (o *Options) Examples(train []dataset.Problem) (examples, rest []dataset.Problem, err error) {
	if o.Shots <= 0 {
		return nil, train, nil
	}
	if _, name := benchmarkOf(o.Data); name != "" {
		return nil, nil, usage.Errorf("a problem of %s has tools or instructions of its own, so it cannot be an example; leave --shots out", name)
	}
	for _, p := range train {
		if len(examples) < o.Shots && p.Demonstration() != nil && p.Context == nil {
			examples = append(examples, p)
		}
	}
	rest = demo.Unseen(examples, train)
	if len(examples) < o.Shots || len(rest) == 0 {
		return nil, nil, usage.Errorf("--shots %d needs more training problems than that, each a single question with a solution or a gold", o.Shots)
	}
	return examples, rest, nil
}
