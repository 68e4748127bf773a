package trainer

import (
	"math"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout/agent"
)

// Options are the flags of "rltool train", under the same names. Start from [Defaults].
// They are saved with the run, once those left empty have been resolved.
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
	NProc       int    `json:"nproc"`
	FSDP        bool   `json:"fsdp"`
	Learner     string `json:"learner"`
	// Models are those that JudgeModel, Agents and Guards may name.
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
	RewardTimeout time.Duration `json:"reward_timeout"`
	JudgeServer   string        `json:"judge_server"`
	JudgeKeyEnv   string        `json:"judge_key_env"`
	JudgeModel    string        `json:"judge_model"`
	Rubric        string        `json:"rubric"`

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

	Time       time.Duration `json:"time"`
	Updates    int           `json:"updates"`
	Warmup     int           `json:"warmup"`
	Decay      string        `json:"decay"`
	KL         float64       `json:"kl"`
	Curriculum bool          `json:"curriculum"`
	MaxLength  int           `json:"max_length"`
	SFTSteps   int           `json:"sft_steps"`
	SFTBatch   int           `json:"sft_batch"`
	SFTLR      float64       `json:"sft_lr"`

	ValidateEvery int    `json:"validate_every"`
	ValidateLimit int    `json:"validate_limit"`
	NoValidate    bool   `json:"no_validate"`
	Report        string `json:"report"`
}

// Models holds the models of chat APIs, by names of the user's choice.
type Models = config.Models

// A Model is one of them.
type Model = config.Model

// Defaults returns the options of a bare "rltool train".
func Defaults() Options {
	return Options{
		Algo: "grpo", Model: "ibm-granite/granite-4.0-350m", Device: "auto", Precision: "auto", Quant: "none",
		EvalLimit: 300, ValidateLimit: 64, Timeout: 10 * time.Minute, MaxTurns: 5, AgentTimeout: 5 * time.Minute, ToolTimeout: time.Minute,
		Reward: "accuracy=1,length=0.1,step=0.1", RewardTimeout: time.Minute,
		Gen: 4, LoRARank: 16, Decay: "none", MaxLength: 2048, ReadingRules: dataset.LatestRules,
	}
}

func (o *Options) check() error {
	switch {
	case decays[o.Decay] == nil:
		return usage.Unknown("decay", o.Decay, "none", "linear", "cosine")
	case o.Gen < 2 && o.lastAlgo() != "sft" && o.lastAlgo() != "rft":
		return usage.Errorf("--gen %d leaves nothing to compare within a group; use 2 or more", o.Gen)
	case o.Time < 0:
		return usage.Errorf("--time %v is no length of time; use one such as 90m", o.Time)
	case o.Steps != 0 && o.Epochs != 0:
		return usage.Errorf("--steps and --epochs both set the length of the run; give one")
	}
	for flag, value := range map[string]float64{"lr": o.LR, "sft-lr": o.SFTLR, "kl": o.KL, "lora-alpha": o.LoRAAlpha} {
		if !(value >= 0) || math.IsInf(value, 0) {
			return usage.Errorf("--%s %v is out of range; use a small number above 0", flag, value)
		}
	}
	for _, count := range []struct {
		flag               string
		value, least, most int
	}{
		{"gen", o.Gen, 1, 1 << 10}, {"batch", o.Batch, 1, 1 << 16}, {"lora-rank", o.LoRARank, 0, 1 << 10},
		{"steps", o.Steps, 0, 999_999}, {"epochs", o.Epochs, 0, 999_999},
		{"updates", o.Updates, 1, o.Batch}, {"warmup", o.Warmup, 0, 999_999}, {"max-length", o.MaxLength, 2, 1 << 24},
		{"sft-steps", o.SFTSteps, 0, 999_999}, {"sft-batch", o.SFTBatch, 0, 1 << 16},
		{"validate-every", o.ValidateEvery, 0, 999_999}, {"validate-limit", o.ValidateLimit, leastValidation, 1 << 20},
		{"staleness", o.Staleness, 0, 16}, {"concurrency", o.Concurrency, 0, 1 << 16},
		{"limit", o.Limit, 0, math.MaxInt32}, {"eval-limit", o.EvalLimit, 0, math.MaxInt32},
	} {
		if count.value < count.least || count.value > count.most {
			return usage.Errorf("--%s %d is out of range; use %d to %d", count.flag, count.value, count.least, count.most)
		}
	}
	return nil
}
