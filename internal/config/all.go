package config

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout/agent"
)

// All declares each option, in the order of a command's help.
var All = slices.Concat(algorithmOptions, rewardOptions, dataOptions, agentOptions, modelOptions, placeOptions)

// The commands that share options.
var (
	modelUsers  = []string{"eval", "ask", "serve", "data build"}
	serverUsers = []string{"eval", "ask", "data build"}
	dataReaders = []string{"eval", "data build", "data show"}
	judgeUsers  = []string{"compare", "rescore"}
)

func and(commands []string, more ...string) []string { return slices.Concat(commands, more) }

// orList joins names as in "a, b or c".
func orList(names []string) string {
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

const mostSteps = 999_999

// LeastValidation is the fewest validation problems that could show a clear drop.
const LeastValidation = 16

var algorithmOptions = []Option{
	{
		Name:    "algo",
		Help:    orList(grpo.PresetNames()) + "; or two stages, as in sft,grpo",
		Default: "grpo",
		Choices: append(grpo.PresetNames(), "sft,grpo"),
		Roles:   Public | ForTraining,
	},
	{
		Name:  "init",
		Help:  "a run or a PEFT folder to continue from, with its model, agent and data",
		Roles: Path,
	},
	{
		Name:     "gen",
		Help:     "episodes for each problem, which are compared with each other",
		Default:  4,
		Range:    Range{1, 1 << 10},
		Commands: []string{"eval", "data build"},
		Variants: map[string]Variant{
			"eval": {Default: 1, Help: "episodes for each problem, for pass@k and a majority vote"},
			"data build": {
				Default: 1,
				Help: "episodes for each problem, from --server or --model; " +
					"more than one are sampled at temperature 1",
			},
		},
		Roles: Public | ForTraining,
	},
	{
		Name:  "batch",
		Help:  "problems in each step (default 8, or 4 for sft; four times as many on CUDA)",
		Range: Range{1, 1 << 16},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "steps",
		Help:  "steps to take (default 32, 40 for sft, 200 on CUDA, or as many as --time allows)",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | Length,
	},
	{
		Name:  "epochs",
		Help:  "passes over the training problems, in place of --steps",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | Length,
	},
	{
		Name:  "time",
		Help:  "the most that the run may take, scores included, such as 90m",
		Roles: Public | ForTraining | Length,
	},
	{
		Name:  "lr",
		Help:  "the learning rate (default 3e-5, or 2e-4 for sft; at --lora-rank 0, 1e-6 and 2e-5)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name:  "warmup",
		Help:  "steps over which the rate rises to --lr",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining,
	},
	{
		Name:    "decay",
		Help:    "none, linear or cosine: how the rate falls to 0 by the end",
		Default: "none",
		Choices: []string{"none", "linear", "cosine"},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "updates",
		Help:  "optimizer steps in each step, each on a share of its groups (default 1, or 2 for dapo, gspo and cispo)",
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "kl",
		Help:  "the weight of the KL distance from the starting policy; for dpo its beta (default 0, or 0.1)",
		Roles: Public | ForTraining | Amount,
	},
	{
		Name: "scale",
		Help: "none, or std to divide advantages by their group's deviation " +
			"(default none, or std for dapo, gspo and cispo)",
		Roles: Public | ForTraining,
	},
	{
		Name:  "curriculum",
		Help:  "fill up to half of each step with problems that the model sometimes solves",
		Roles: Public | ForTraining,
	},
	{
		Name:    "max-length",
		Help:    "the longest SFT row or pair, in tokens; longer ones are dropped",
		Default: 2048,
		Range:   Range{2, 1 << 24},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "sft-steps",
		Help:  "--steps of the first of two stages (default 40)",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "sft-batch",
		Help:  "--batch of the first of two stages (default 4)",
		Range: Range{0, 1 << 16},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:  "sft-lr",
		Help:  "--lr of the first of two stages (default 2e-4)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
	{
		Name:    "lora-rank",
		Help:    "the adapter's rank; 0 trains all weights",
		Default: 16,
		Range:   Range{0, 1 << 10},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "lora-alpha",
		Help:  "the adapter's alpha (default twice its rank)",
		Roles: Public | ForTraining | ZeroIsDefault | Amount,
	},
}

var rewardOptions = []Option{
	{
		Name:     "reward",
		Help:     "NAME=WEIGHT,... of " + strings.Join(reward.Forms(), ", "),
		Default:  DefaultReward,
		Commands: []string{"rescore"},
		Roles:    CommandLine,
	},
	{
		Name:     "reward-timeout",
		Help:     "how long a program or the judge may take over one group",
		Default:  time.Minute,
		Commands: []string{"rescore"},
		Roles:    Resumable,
	},
	{
		Name:     "judge-server",
		Help:     "the URL of the judge's chat server, or anthropic",
		Commands: judgeUsers,
		Roles:    Resumable | External | ForJudge,
	},
	{
		Name:     "judge-key-env",
		Help:     "the environment variable that holds the key of --judge-server",
		Commands: judgeUsers,
		Roles:    Resumable | External | ForJudge,
	},
	{
		Name:     "judge-model",
		Help:     "the judge's name on that server, or under models in --config (default: its only model)",
		Commands: judgeUsers,
		Roles:    ForJudge,
	},
	{
		Name:     "rubric",
		Help:     "tells the judge what a good reply is",
		Commands: judgeUsers,
		Roles:    ForJudge,
	},
}

// DefaultReward suits arithmetic.
const DefaultReward = "accuracy=1,length=0.1,step=0.1"

const (
	dataHelp = "gsm8k, wordmath, a file, a folder, hf:owner/name, bfcl:DIR, bfcl-prompt:DIR, gaia:DIR or safety " +
		"(default gsm8k)"
	examplesHelp = "the source of the examples of --shots (default: the run's, else gsm8k)"
	splitHelp    = "train, validation or test, where --data has splits"
)

var dataOptions = []Option{
	{
		Name:     "data",
		Help:     dataHelp,
		Commands: and(dataReaders, "ask", "serve"),
		Variants: map[string]Variant{
			"eval":  {Help: dataHelp + "; repeat it for a table"},
			"ask":   {Help: examplesHelp},
			"serve": {Help: examplesHelp},
		},
		Roles: InheritedWithData | Path | ForAgent,
	},
	{
		Name:     "split",
		Help:     splitHelp + " (default train)",
		Commands: dataReaders,
		Variants: map[string]Variant{"eval": {Help: splitHelp + " (default test)"}},
		Roles:    InheritedWithData | Public,
	},
	{
		Name:     "limit",
		Help:     "use only the first N problems of --data",
		Range:    Range{0, math.MaxInt32},
		Commands: dataReaders,
		Roles:    Public,
	},
	{
		Name: "map",
		Help: "the columns, where their names are unusual: question=A+B,answer=C; " +
			"also solution, index0, index1, accepted and parts",
		Commands: dataReaders,
		Roles:    InheritedWithData | Public | ForReading,
	},
	{
		Name:     "prompt",
		Help:     `the question, made from a row's columns, as in "{table} {question}"`,
		Commands: dataReaders,
		Roles:    InheritedWithData | ForReading,
	},
	{
		Name:     "decimal",
		Help:     "point or comma, where an answer such as 1,250 could be read both ways",
		Commands: dataReaders,
		Roles:    InheritedWithData | Public | ForReading,
	},
	{
		Name:     "encoding",
		Help:     "a text file's encoding, such as windows-1252 or gbk (default: by its mark, else UTF-8)",
		Commands: and(dataReaders, "grade", "index"),
		Roles:    InheritedWithData | Public | ForReading,
	},
	{
		Name:  "eval-data",
		Help:  "the held-out problems (default: the test split of --data, or a part of it)",
		Roles: InheritedWithData | Path,
	},
	{
		Name:  "eval-split",
		Help:  "the held-out split; use validation to tune (default test)",
		Roles: InheritedWithData | Public,
	},
	{
		Name:     "eval-limit",
		Help:     "held-out problems to score; 0 scores all",
		Default:  300,
		Range:    Range{0, math.MaxInt32},
		Commands: []string{"eval"},
		Variants: map[string]Variant{"eval": {
			Default: 0,
			Help: "problems to score in each source; 0 scores all " +
				"(default 300 with a local model on a CPU, else and for a benchmark all)",
		}},
		Roles: InheritedWithData | Public,
	},
	{
		Name:  "no-eval",
		Help:  "hold nothing out, and score nothing before or after",
		Roles: Public | ForTraining,
	},
	{
		Name:  "validate-every",
		Help:  "steps between validations, which pick the best checkpoint (default 10, 25 on CUDA, or 50 for sft)",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:    "validate-limit",
		Help:    "problems to validate on, from the training side",
		Default: 64,
		Range:   Range{LeastValidation, 1 << 20},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "no-validate",
		Help:  "keep the last checkpoint, and never stop early",
		Roles: Public | ForTraining,
	},
}

// ToolKinds stands in a help text for the kinds of tools, which only the catalogue knows.
const ToolKinds = "{kinds of tools}"

var agentOptions = []Option{
	{
		Name: "agent",
		Help: strings.Join(agent.Patterns(), ", ") + ", cmd:PROGRAM, lines:PROGRAM, " +
			"or a name under agents in --config " +
			"(default tool for wordmath or with --tools, else direct)",
		Choices:  agent.Patterns(),
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | CommandLine | ForAgent,
	},
	{
		Name:     "tools",
		Help:     "the agent's tools: " + ToolKinds + ", or names under commands in --config",
		Choices:  []string{"calculator", "delegate", "memory", "notes"},
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | CommandLine | ForAgent,
	},
	{
		Name:     "shots",
		Help:     "worked examples to show before each problem, from the training problems",
		Range:    Range{0, 64},
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | Public | ForEpisodes | ForAgent,
	},
	{Name: "agents", Commands: modelUsers, Roles: Inherited | Identity | ForEpisodes | ForAgent},
	{Name: "commands", Commands: modelUsers, Roles: Inherited | ForAgent},
	{Name: "guards", Commands: modelUsers, Roles: Inherited | SuitsData | ForEpisodes | ForAgent},
	{
		Name:     "system",
		Help:     "a system prompt",
		Commands: and(modelUsers, "data show"),
		Roles:    Inherited | SuitsData | Identity | Public,
	},
	{
		Name:     "max-tokens",
		Help:     "the longest reply, per turn (default 512, or 2048 with --think)",
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | Identity | Public | ForEpisodes,
	},
	{
		Name:     "max-turns",
		Help:     "the most replies in one conversation of an episode",
		Default:  5,
		Commands: modelUsers,
		Roles:    Inherited | Identity | Public | ForEpisodes | ForAgent,
	},
	{
		Name:     "think",
		Help:     "let a reasoning model think before it answers",
		Commands: modelUsers,
		Roles:    Inherited | Identity | Public | ForEpisodes,
	},
	{
		Name:     "context-budget",
		Help:     "the tokens that a prompt may have; a longer conversation is selected from and summarised",
		Commands: modelUsers,
		Roles:    Inherited | Identity | Public | ForEpisodes | ForAgent,
	},
	{
		Name:     "tool-timeout",
		Help:     "how long one call of a tool may take",
		Default:  time.Minute,
		Commands: modelUsers,
		Roles:    Inherited | Resumable | ForEpisodes | ForAgent,
	},
	{
		Name:     "agent-timeout",
		Help:     "how long a program may go without calling the model or answering",
		Default:  5 * time.Minute,
		Commands: modelUsers,
		Roles:    Inherited | Resumable | ForEpisodes | ForAgent,
	},
	{
		Name: "pass-env",
		Help: "environment variables with secrets that your agent, tools and rewards may have; " +
			"they inherit no others",
		Commands: and(modelUsers, "rescore"),
		Roles:    Inherited | Resumable | External | ForAgent,
	},
	{
		Name: "trust-run",
		Help: "use the programs, servers and variables that a run names, " +
			"though you did not make it on this machine",
		Commands: modelUsers,
	},
	{
		Name:     "seed",
		Help:     "seeds sampling, and in training the order of problems and the adapter",
		Commands: modelUsers,
		Roles:    Public | ForEpisodes | ForAgent,
	},
}

var modelOptions = []Option{
	{
		Name: "model",
		Help: "a Hugging Face name or a folder; with --server, the name that it serves; " +
			"or a name under models in --config",
		Default:  "ibm-granite/granite-4.0-350m",
		Commands: modelUsers,
		Roles:    Inherited | Path | ForCheckup,
	},
	{Name: "models", Commands: slices.Concat(modelUsers, judgeUsers), Roles: Inherited | Resumable},
	{
		Name:     "device",
		Help:     "auto, cpu, cuda or mps",
		Default:  "auto",
		Choices:  []string{"auto", "cpu", "cuda", "mps"},
		Commands: modelUsers,
		Roles:    Resumable | Public | ForLoading | ForCheckup,
	},
	{
		Name:     "precision",
		Help:     "auto (whichever is faster here), bf16 or fp32",
		Default:  "auto",
		Choices:  []string{"auto", "bf16", "fp32"},
		Commands: modelUsers,
		Roles:    Resumable | Public | ForLoading,
	},
	{
		Name:     "quant",
		Help:     "none, 8bit or 4bit: hold the base model in less memory, and run slower",
		Default:  "none",
		Choices:  []string{"none", "8bit", "4bit"},
		Commands: modelUsers,
		Roles:    Inherited | Public | ForLoading,
	},
	{
		Name:     "memory",
		Help:     "the gigabytes to plan for, on the device (default: what is free)",
		Commands: modelUsers,
		Roles:    Resumable | ForLoading,
	},
	{
		Name:     "trust-remote-code",
		Help:     "run the Python code that comes with the model",
		Commands: and(modelUsers, "export", "worker"),
		Roles:    Resumable | Public | ForLoading | ForCheckup,
	},
	{
		Name:     "timeout",
		Help:     "how long the worker may go without progress, or a server take over one reply",
		Default:  10 * time.Minute,
		Commands: modelUsers,
		Roles:    Resumable | ForCheckup,
	},
	{
		Name:     "python",
		Help:     "an existing Python environment (default $RLTOOL_PYTHON, else one is built)",
		Commands: and(modelUsers, "compare", "rescore", "export", "worker", "grade", "index"),
		Roles:    Resumable | External | CommandLine | ForCheckup,
	},
}

var placeOptions = []Option{
	{
		Name: "server",
		Help: "builtin; vllm, sglang or llama to start one; the URLs of replicas; or, outside training, anthropic " +
			"(default: vllm on an NVIDIA card, else builtin)",
		Commands: serverUsers,
		Roles:    Resumable | External | ForCheckup,
	},
	{
		Name: "key-env",
		Help: "the environment variable that holds the key of --server " +
			"(default: none, but OpenAI and Anthropic get their own)",
		Commands: serverUsers,
		Roles:    Resumable | External | ForCheckup,
	},
	{
		Name:     "server-args",
		Help:     "more flags for the server that rltool starts",
		Commands: serverUsers,
		Roles:    Resumable | External,
	},
	{
		Name:     "concurrency",
		Help:     "episodes in flight (default 32 on a chat server, else what fills the servers)",
		Range:    Range{0, 1 << 16},
		Commands: and(serverUsers, "compare"),
		Variants: map[string]Variant{"compare": {Default: 8, Help: "pairs before the judge at once"}},
		Roles:    Resumable | Public | ForEpisodes | ZeroIsDefault,
	},
	{
		Name:  "staleness",
		Help:  "the versions by which sampling may run ahead of the learner (default 0, or 2 to 4 with vLLM on CUDA)",
		Range: Range{0, 16},
		Roles: Public | ForTraining,
	},
	{
		Name:  "in-order",
		Help:  "under --staleness, wait for each step's own problems, so that none is dropped (the default on CUDA)",
		Roles: Public | ForTraining | Resumable,
	},
	{
		Name:     "nproc",
		Help:     "the learner's processes on this machine, one for each GPU, under torchrun (default 1)",
		Commands: []string{"worker"},
		Roles:    Resumable | Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:     "fsdp",
		Help:     "spread the base model over those processes; needs --server",
		Commands: []string{"worker"},
		Roles:    Resumable | Public | ForTraining,
	},
	{
		Name:  "learner",
		Help:  "the URL of an rltool worker to learn on; its secret is in $RLTOOL_WORKER_TOKEN",
		Roles: Resumable | External | ForTraining,
	},
	{
		Name:     "out",
		Help:     "the run directory (default: a new one under runs/)",
		Commands: []string{"eval"},
		Variants: map[string]Variant{
			"eval": {Help: "a new folder for the score and the episodes (default: one under evals/)"},
		},
		Roles: Resumable,
	},
	{
		Name:    "report",
		Help:    "also log the metrics to tensorboard, wandb or both",
		Choices: []string{"tensorboard", "wandb"},
		Roles:   Resumable | ForTraining,
	},
}
