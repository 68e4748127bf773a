package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/rollout/agent"
	"github.com/rltool/rltool/trainer"
)

// Flags that several commands take are defined once, here, so that each has one meaning.

func modelFlags(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.Model, "model", o.Model, "a Hugging Face name or a folder; with --server, the name that it serves; or a name under models in --config")
	f.StringVar(&o.Device, "device", o.Device, "auto, cpu, cuda or mps")
	f.StringVar(&o.Precision, "precision", o.Precision, "auto (whichever is faster here), bf16 or fp32")
	f.StringVar(&o.Quant, "quant", o.Quant, "none, 8bit or 4bit: hold the base model in less memory, and run slower")
	f.Float64Var(&o.Memory, "memory", 0, "the gigabytes to plan for, on the device (default: what is free)")
	trustFlag(f, &o.TrustRemoteCode)
	f.DurationVar(&o.Timeout, "timeout", o.Timeout, "how long the worker may go without progress, or a server take over one reply")
	pythonFlag(f, &o.Python)
}

func trustFlag(f *pflag.FlagSet, trust *bool) {
	f.BoolVar(trust, "trust-remote-code", false, "run the Python code that comes with the model")
}

func serverFlags(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.Server, "server", "", "the URLs of replicas; llama, vllm or sglang to start one; or, outside training, anthropic")
	f.StringVar(&o.KeyEnv, "key-env", "", "the environment variable that holds the key of --server (default: none, but OpenAI and Anthropic get their own)")
	f.StringVar(&o.ServerArgs, "server-args", "", "more flags for the server that rltool starts")
	f.IntVar(&o.Concurrency, "concurrency", 0, "episodes in flight (default 32 on a chat server, else what fills the servers)")
}

func rankFlags(f *pflag.FlagSet, nproc *int, fsdp *bool) {
	f.IntVar(nproc, "nproc", 0, "the learner's processes on this machine, one for each GPU, under torchrun (default 1)")
	f.BoolVar(fsdp, "fsdp", false, "spread the base model over those processes; needs --server")
}

func pythonFlag(f *pflag.FlagSet, python *string) {
	f.StringVar(python, "python", "", "an existing Python environment (default $RLTOOL_PYTHON, else one is built)")
}

func dataFlags(f *pflag.FlagSet, o *trainer.Options, usualSplit string) {
	f.StringVar(&o.Data, "data", "", "gsm8k, wordmath, a file, a folder, hf:owner/name, bfcl:DIR, bfcl-prompt:DIR, gaia:DIR or safety (default gsm8k)")
	f.StringVar(&o.Split, "split", "", "train, validation or test, where --data has splits (default "+usualSplit+")")
	f.IntVar(&o.Limit, "limit", 0, "use only the first N problems of --data")
	f.StringVar(&o.Map, "map", "", "the columns, where their names are unusual: question=A+B,answer=C; also solution, index0, index1, accepted and parts")
	f.StringVar(&o.Prompt, "prompt", "", "the question, made from a row's columns, as in \"{table} {question}\"")
	f.StringVar(&o.Decimal, "decimal", "", "point or comma, where an answer such as 1,250 could be read both ways")
	encodingFlag(f, &o.Encoding)
}

func encodingFlag(f *pflag.FlagSet, encoding *string) {
	f.StringVar(encoding, "encoding", "", "a text file's encoding, such as windows-1252 or gbk (default: by its mark, else UTF-8)")
}

func rewardFlags(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.Reward, "reward", o.Reward, "NAME=WEIGHT,... of accuracy, length, step, overlong, agent, guard, safety, format[:REGEX], judge[:group], py:FILE:FUNCTION, py:MODULE:FUNCTION, cmd:PROGRAM")
	f.DurationVar(&o.RewardTimeout, "reward-timeout", o.RewardTimeout, "how long a program or the judge may take over one group")
	judgeFlags(f, o)
}

func judgeFlags(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.JudgeServer, "judge-server", "", "the URL of the judge's chat server, or anthropic")
	f.StringVar(&o.JudgeKeyEnv, "judge-key-env", "", "the environment variable that holds the key of --judge-server")
	f.StringVar(&o.JudgeModel, "judge-model", "", "the judge's name on that server, or under models in --config (default: its only model)")
	sectionFlag(f, "models", &o.Models)
	f.StringVar(&o.Rubric, "rubric", "", "tells the judge what a good reply is")
}

func agentFlags(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.Agent, "agent", "", strings.Join(agent.Patterns(), ", ")+", cmd:PROGRAM, lines:PROGRAM, or a name under agents in --config (default tool for wordmath or with --tools, else direct)")
	f.StringVar(&o.Tools, "tools", "", "the agent's tools: "+strings.Join(catalog.Standard().Tools(nil).Kinds(), ", ")+", or names under commands in --config")
	f.IntVar(&o.Shots, "shots", 0, "worked examples to show before each problem, from the training problems")
	sectionFlag(f, "agents", &o.Agents)
	sectionFlag(f, "commands", &o.Commands)
	sectionFlag(f, "guards", &o.Guards)
	replyFlags(f, o)
	f.IntVar(&o.MaxTurns, "max-turns", o.MaxTurns, "the most replies in one conversation of an episode")
	f.IntVar(&o.ContextBudget, "context-budget", 0, "the tokens that a prompt may have; a longer conversation is selected from and summarised")
	f.DurationVar(&o.ToolTimeout, "tool-timeout", o.ToolTimeout, "how long one call of a tool may take")
	f.DurationVar(&o.AgentTimeout, "agent-timeout", o.AgentTimeout, "how long a program may go without calling the model or answering")
	passEnvFlag(f, o)
	f.BoolVar(&o.TrustRun, "trust-run", false, "use the programs, servers and variables that a run names, though you did not make it on this machine")
	f.Uint64Var(&o.Seed, "seed", 0, "seeds sampling, and in training the order of problems and the adapter")
}

func passEnvFlag(f *pflag.FlagSet, o *trainer.Options) {
	f.StringSliceVar(&o.PassEnv, "pass-env", nil, "environment variables with secrets that your agent, tools and rewards may have; they inherit no others")
}

func replyFlags(f *pflag.FlagSet, o *trainer.Options) {
	systemFlag(f, o)
	f.IntVar(&o.MaxTokens, "max-tokens", 0, "the longest reply, per turn (default 512, or 2048 with --think)")
	f.BoolVar(&o.Think, "think", false, "let a reasoning model think before it answers")
}

func systemFlag(f *pflag.FlagSet, o *trainer.Options) {
	f.StringVar(&o.System, "system", "", "a system prompt")
}

// refuseZeros is for the flags whose zero stands for a default.
func refuseZeros(f *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if f.Changed(name) && f.Lookup(name).Value.String() == f.Lookup(name).DefValue {
			return usage.Errorf("--%s 0 is out of range; use a number above 0, or leave it out", name)
		}
	}
	return nil
}

func jsonFlag(f *pflag.FlagSet) *bool { return f.Bool("json", false, "print the result as JSON") }

func flagError(cmd *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
		return usage.Errorf("%w; choose from: %s", err, strings.Join(flagNames(cmd.Flags(), "--"), ", "))
	}
	return usage.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

func flagNames(f *pflag.FlagSet, prefix string) (names []string) {
	f.VisitAll(func(flag *pflag.Flag) { names = append(names, prefix+flag.Name) })
	return names
}
