package config

import (
	"strings"
	"time"

	"github.com/rltool/rltool/rollout/agent"
)

// Options are the flags of "rltool train", under the same names. The other commands take some of them.
// They are saved with a run, once those left empty have been resolved. [All] says what each means.
type Options struct {
	Algo      string `json:"algo"`
	Init      string `json:"init"`
	Model     string `json:"model"`
	Device    string `json:"device"`
	Precision string `json:"precision"`
	Quant     string `json:"quant"`
	// Memory is in gigabytes.
	Memory          float64       `json:"memory"`
	Python          string        `json:"python"`
	TrustRemoteCode bool          `json:"trust_remote_code"`
	Timeout         time.Duration `json:"timeout"`
	// PassEnv names the secrets that agents, tools and rewards may inherit.
	PassEnv []string `json:"pass_env"`
	// TrustRun consents to the programs, servers and variables that somebody else's run names. It is never stored.
	TrustRun bool `json:"-"`

	Server      string `json:"server"`
	KeyEnv      string `json:"key_env"`
	ServerArgs  string `json:"server_args"`
	Concurrency int    `json:"concurrency"`
	Staleness   int    `json:"staleness"`
	InOrder     bool   `json:"in_order"`
	NProc       int    `json:"nproc"`
	FSDP        bool   `json:"fsdp"`
	Learner     string `json:"learner"`
	// Models are those that JudgeModel, Teacher, Agents and Guards may name.
	Models Models `json:"models"`

	Data      string `json:"data"`
	Split     string `json:"split"`
	Limit     int    `json:"limit"`
	EvalData  string `json:"eval_data"`
	EvalSplit string `json:"eval_split"`
	EvalLimit int    `json:"eval_limit"`
	NoEval    bool   `json:"no_eval"`
	Map       string `json:"map"`
	Prompt    string `json:"prompt"`
	Encoding  string `json:"encoding"`
	Decimal   string `json:"decimal"`
	// ReadingRules is no flag. It is the edition of the rules by which the run began to read its data.
	ReadingRules int `json:"reading_rules"`

	Agent     string `json:"agent"`
	Tools     string `json:"tools"`
	Env       string `json:"env"`
	User      string `json:"user"`
	ShareMCP  bool   `json:"share_mcp"`
	Approve   string `json:"approve"`
	System    string `json:"system"`
	MaxTokens int    `json:"max_tokens"`
	MaxTurns  int    `json:"max_turns"`
	Think     bool   `json:"think"`
	Shots     int    `json:"shots"`
	// ContextBudget is in tokens, and 0 is none.
	ContextBudget int `json:"context_budget"`

	Agents       agent.Specs   `json:"agents"`
	Commands     Commands      `json:"commands"`
	Guards       Guards        `json:"guards"`
	AgentTimeout time.Duration `json:"agent_timeout"`
	ToolTimeout  time.Duration `json:"tool_timeout"`

	Reward        string        `json:"reward"`
	Metric        string        `json:"metric"`
	RewardTimeout time.Duration `json:"reward_timeout"`
	JudgeServer   string        `json:"judge_server"`
	JudgeKeyEnv   string        `json:"judge_key_env"`
	JudgeModel    string        `json:"judge_model"`
	Rubric        string        `json:"rubric"`
	Teacher       string        `json:"teacher"`
	// RewardWeight is for distillation, where 0 leaves the reward only measured.
	RewardWeight float64 `json:"reward_weight"`

	Scale  string  `json:"scale"`
	Gen    int     `json:"gen"`
	Batch  int     `json:"batch"`
	Steps  int     `json:"steps"`
	Epochs int     `json:"epochs"`
	LR     float64 `json:"lr"`
	// LoRARank 0 trains all weights.
	LoRARank  int     `json:"lora_rank"`
	LoRAAlpha float64 `json:"lora_alpha"`
	Seed      uint64  `json:"seed"`
	Out       string  `json:"out"`

	Temperature float64 `json:"temperature"`
	TopP        float64 `json:"top_p"`
	// Epsilon and EpsilonHigh are 0 where they are left to the algorithm.
	Epsilon     float64 `json:"epsilon"`
	EpsilonHigh float64 `json:"epsilon_high"`
	// LoRATargetModules has commas between its names. It is empty for those of Init, or else all linear layers.
	LoRATargetModules string  `json:"lora_target_modules"`
	LoRADropout       float64 `json:"lora_dropout"`
	WeightDecay       float64 `json:"weight_decay"`
	// MaxGradNorm 0 clips nothing, and SaveTotalLimit 0 keeps every checkpoint.
	MaxGradNorm    float64 `json:"max_grad_norm"`
	SaveTotalLimit int     `json:"save_total_limit"`

	Time       time.Duration `json:"time"`
	Updates    int           `json:"updates"`
	Warmup     int           `json:"warmup"`
	Decay      string        `json:"decay"`
	KL         float64       `json:"kl"`
	Discount   float64       `json:"discount"`
	Curriculum bool          `json:"curriculum"`
	MaxLength  int           `json:"max_length"`
	SFTSteps   int           `json:"sft_steps"`
	SFTBatch   int           `json:"sft_batch"`
	SFTLR      float64       `json:"sft_lr"`

	ValidateEvery int    `json:"validate_every"`
	ValidateLimit int    `json:"validate_limit"`
	ValidateLast  bool   `json:"validate_last"`
	NoValidate    bool   `json:"no_validate"`
	Report        string `json:"report"`
}

// LastAlgo is the algorithm that the options without an "sft" prefix are about.
func (o *Options) LastAlgo() string { return strings.TrimSpace(strings.TrimPrefix(o.Algo, "sft,")) }

// Distills reports whether that algorithm learns from a teacher.
func (o *Options) Distills() bool { return o.LastAlgo() == "distill" }

// TrainsRewardModel reports whether the run's result rates replies, and writes none.
func (o *Options) TrainsRewardModel() bool { return o.LastAlgo() == "rm" }

// TwoStages reports whether SFT comes before that algorithm.
func (o *Options) TwoStages() bool { return strings.HasPrefix(o.Algo, "sft,") }

// IsProgram reports whether an --agent names a user's program.
func IsProgram(agent string) bool {
	return strings.HasPrefix(agent, "cmd:") || strings.HasPrefix(agent, "lines:")
}

// IsToolless reports whether an --agent cannot be given tools.
func IsToolless(agent string) bool { return agent == "direct" || IsProgram(agent) }

// GoEnv is the --env of a run whose environment is a Go value of the program that makes it.
const GoEnv = "go"
