package mcpserver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// parameters are the tool's. Their names are those of HelloAgents' rl_training tool, and any other is refused.
type parameters struct {
	Action string `json:"action,omitempty" jsonschema:"train (the default), evaluate, load_dataset or create_reward"`

	Dataset       string `json:"dataset,omitempty" jsonschema:"gsm8k (the default), wordmath, or a file or folder"`
	CustomDataset string `json:"custom_dataset,omitempty" jsonschema:"a file or folder of questions and answers, in place of dataset"`
	Split         string `json:"split,omitempty" jsonschema:"train, validation or test"`
	MaxSamples    int    `json:"max_samples,omitempty" jsonschema:"the problems to use: by default all to train, and 100 otherwise"`
	Format        string `json:"format,omitempty" jsonschema:"for load_dataset: sft (the default) or rl"`
	ModelPath     string `json:"model_path,omitempty" jsonschema:"for evaluate: a run's output_dir, a model's folder, or a Hugging Face name"`

	Algorithm      string  `json:"algorithm,omitempty" jsonschema:"sft (the default), grpo, or any other of rltool's --algo"`
	ModelName      string  `json:"model_name,omitempty" jsonschema:"a Hugging Face name or a folder"`
	OutputDir      string  `json:"output_dir,omitempty" jsonschema:"a new folder for the run (default output)"`
	NumEpochs      int     `json:"num_epochs,omitempty" jsonschema:"passes over the problems; without it or max_steps, a run has 32 to 200 steps"`
	MaxSteps       int     `json:"max_steps,omitempty" jsonschema:"steps, in place of num_epochs"`
	BatchSize      int     `json:"batch_size,omitempty" jsonschema:"problems in each step"`
	NumGenerations int     `json:"num_generations,omitempty" jsonschema:"episodes for each problem (default 4)"`
	MaxNewTokens   int     `json:"max_new_tokens,omitempty" jsonschema:"the longest reply (default 512)"`
	EvalSamples    int     `json:"eval_samples,omitempty" jsonschema:"held-out problems to score before and after training (default 300)"`
	LearningRate   float64 `json:"learning_rate,omitempty"`
	UseLoRA        *bool   `json:"use_lora,omitempty" jsonschema:"false trains all weights"`
	LoRARank       int     `json:"lora_r,omitempty"`
	LoRAAlpha      float64 `json:"lora_alpha,omitempty"`
	LoRADropout    float64 `json:"lora_dropout,omitempty" jsonschema:"must be 0"`
	UseWandb       bool    `json:"use_wandb,omitempty"`
	UseTensorboard bool    `json:"use_tensorboard,omitempty"`
	WandbProject   string  `json:"wandb_project,omitempty"`

	RewardType    string   `json:"reward_type,omitempty" jsonschema:"accuracy, length_penalty or step; train uses it as create_reward last made it"`
	PenaltyWeight *float64 `json:"penalty_weight,omitempty" jsonschema:"for length_penalty (default 0.1)"`
	MaxLength     int      `json:"max_length,omitempty" jsonschema:"for length_penalty: the tokens at which the whole penalty applies (default 1024)"`
	StepBonus     *float64 `json:"step_bonus,omitempty" jsonschema:"for step: the pay for each of up to four useful steps (default 0.1)"`
	CustomReward  string   `json:"custom_reward,omitempty" jsonschema:"FILE.py:FUNCTION, a reward function as TRL takes it"`
}

func (p parameters) data() string { return cmp.Or(p.CustomDataset, p.Dataset) }
func (p parameters) out() string  { return cmp.Or(p.OutputDir, "output") }

// checkPaths takes every name that could be a path for one. A comma would make it a list.
func (p parameters) checkPaths() error {
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	rewardFile := p.CustomReward[:max(0, strings.LastIndexByte(p.CustomReward, ':'))]
	if strings.ContainsAny(p.data()+p.CustomReward, ",") || p.data() != strings.TrimSpace(p.data()) {
		return errors.New("dataset and custom_reward must each name one thing, with no comma and no space around it")
	}
	if p.CustomReward != "" && !strings.HasSuffix(rewardFile, ".py") { // a module could be anywhere
		return errors.New("custom_reward must name a file and a function, as in rewards.py:my_reward")
	}
	for _, path := range []string{p.data(), p.ModelName, p.ModelPath, p.out(), rewardFile, "evals"} {
		// The root follows links, and refuses one that leaves it.
		_, err := root.Stat(relative(path))
		if err == nil && path == p.data() {
			err = fs.WalkDir(root.FS(), filepath.ToSlash(filepath.Clean(relative(path))), func(name string, _ fs.DirEntry, _ error) error {
				_, err := root.Stat(name)
				return err
			})
		}
		if path != "" && (!filepath.IsLocal(relative(path)) || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") || err != nil && !errors.Is(err, fs.ErrNotExist)) {
			return fmt.Errorf("%s is not within the server's folder; give a path under it", path)
		}
	}
	return nil
}

// checkUsed refuses a parameter that the action would not read.
func (p parameters) checkUsed(action string) error {
	const data, reward = " action dataset custom_dataset split max_samples ", " action reward_type penalty_weight max_length step_bonus "
	given, _ := usage.Given(p) // they were read from JSON
	for _, name := range given {
		used, listed := map[string]string{"evaluate": data + "model_path max_new_tokens ", "load_dataset": data + "format model_name ", "create_reward": reward}[action]
		if listed && !strings.Contains(used, " "+name+" ") || !listed && (name == "format" || name == "model_path") {
			return fmt.Errorf("%s does not use %s; leave it out", action, name)
		}
	}
	if p.RewardType == "" && (p.PenaltyWeight != nil || p.StepBonus != nil || p.MaxLength != 0) {
		return errors.New("penalty_weight, max_length and step_bonus need a reward_type")
	}
	return nil
}

func relative(path string) string {
	here, _ := os.Getwd() // or else no whole path is within it
	if within, err := filepath.Rel(here, path); err == nil {
		return within
	}
	return path
}

// flag is empty for a zero, which leaves the default. A value never stands alone, so it cannot be taken for a flag.
func flag(name string, value any) []string {
	if text := fmt.Sprint(value); text != "" && text != "0" {
		return []string{"--" + name + "=" + text}
	}
	return nil
}

func flags(pairs ...any) (args []string) {
	for pair := range slices.Chunk(pairs, 2) {
		args = append(args, flag(pair[0].(string), pair[1])...)
	}
	return args
}

func (p parameters) trainFlags() ([]string, error) {
	var report []string
	for name, used := range map[string]bool{"wandb": p.UseWandb, "tensorboard": p.UseTensorboard} {
		if used {
			report = append(report, name)
		}
	}
	slices.Sort(report)
	args := append([]string{"train"}, flags(
		"algo", strings.ToLower(cmp.Or(p.Algorithm, "sft")), "model", p.ModelName, "data", p.data(), "split", p.Split, "limit", p.MaxSamples, "out", p.out(),
		"epochs", p.NumEpochs, "steps", p.MaxSteps, "batch", p.BatchSize, "gen", p.NumGenerations, "max-tokens", p.MaxNewTokens, "eval-limit", p.EvalSamples,
		"lr", p.LearningRate, "lora-rank", p.LoRARank, "lora-alpha", p.LoRAAlpha, "report", strings.Join(report, ","))...)
	switch {
	case p.LoRADropout != 0:
		return nil, errors.New("lora_dropout must be 0, or the learner would not see the model that sampled")
	case p.UseLoRA == nil || *p.UseLoRA:
		return args, nil
	case p.LoRARank != 0 || p.LoRAAlpha != 0:
		return nil, errors.New("with use_lora false, leave lora_r and lora_alpha out")
	}
	return append(args, "--lora-rank=0"), nil
}

// describeReward gives, under "reward", what --reward takes.
func (p parameters) describeReward() (object, error) {
	weight, bonus, limit := *cmp.Or(p.PenaltyWeight, new(0.1)), *cmp.Or(p.StepBonus, new(0.1)), cmp.Or(p.MaxLength, 1024)
	if weight < 0 || weight > 1 || bonus < 0 || limit < 1 {
		return nil, errors.New("penalty_weight must be from 0 to 1, step_bonus 0 or more, and max_length 1 or more")
	}
	described, known := map[string]object{
		"accuracy": {"reward": "accuracy=1", "description": "1 for a correct answer, else 0"},
		"length_penalty": {
			"reward": fmt.Sprintf("accuracy=%.6g,length:%d=%.6g", 1-weight, limit, weight), "penalty_weight": weight, "max_length": limit,
			"description": "for a correct answer, 1 - penalty_weight * min(1, tokens / max_length); else 0",
		},
		"step": {
			"reward": fmt.Sprintf("accuracy=1,step=%.6g", 4*bonus), "step_bonus": bonus,
			"description": "for a correct answer, 1 + step_bonus for each of up to four calculations that lead to it; else 0",
		},
	}[p.RewardType]
	if !known {
		return nil, usage.Unknown("reward_type", p.RewardType, "accuracy", "length_penalty", "step")
	}
	described["reward_type"] = p.RewardType
	return described, nil
}
