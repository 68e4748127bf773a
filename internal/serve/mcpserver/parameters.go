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

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
)

// parameters are the arguments of a call.
// Apart from options, their names are those of HelloAgents' rl_training tool, and any other is refused.
type parameters struct {
	Action string `json:"action,omitempty"`

	Dataset       string `json:"dataset,omitempty"`
	CustomDataset string `json:"custom_dataset,omitempty"`
	Split         string `json:"split,omitempty"`
	MaxSamples    int    `json:"max_samples,omitempty"`
	Format        string `json:"format,omitempty"`
	ModelPath     string `json:"model_path,omitempty"`

	Algorithm      string  `json:"algorithm,omitempty"`
	ModelName      string  `json:"model_name,omitempty"`
	OutputDir      string  `json:"output_dir,omitempty"`
	NumEpochs      int     `json:"num_epochs,omitempty"`
	MaxSteps       int     `json:"max_steps,omitempty"`
	BatchSize      int     `json:"batch_size,omitempty"`
	NumGenerations int     `json:"num_generations,omitempty"`
	MaxNewTokens   int     `json:"max_new_tokens,omitempty"`
	EvalSamples    int     `json:"eval_samples,omitempty"`
	LearningRate   float64 `json:"learning_rate,omitempty"`
	UseLoRA        *bool   `json:"use_lora,omitempty"`
	LoRARank       int     `json:"lora_r,omitempty"`
	LoRAAlpha      float64 `json:"lora_alpha,omitempty"`
	LoRADropout    float64 `json:"lora_dropout,omitempty"`
	UseWandb       bool    `json:"use_wandb,omitempty"`
	UseTensorboard bool    `json:"use_tensorboard,omitempty"`
	WandbProject   string  `json:"wandb_project,omitempty"`

	RewardType    string   `json:"reward_type,omitempty"`
	PenaltyWeight *float64 `json:"penalty_weight,omitempty"`
	MaxLength     int      `json:"max_length,omitempty"`
	StepBonus     *float64 `json:"step_bonus,omitempty"`
	CustomReward  string   `json:"custom_reward,omitempty"`

	// Options are rltool's own, by the names that they have in run.json.
	Options options `json:"options,omitempty"`
}

// descriptions tell a client what the parameters mean, by their names in JSON.
var descriptions = map[string]string{
	"action":          "train (the default), evaluate, load_dataset or create_reward",
	"dataset":         "gsm8k (the default), wordmath, or a file or folder",
	"custom_dataset":  "a file or folder of questions and answers, in place of dataset",
	"split":           "train, validation or test",
	"max_samples":     "the problems to use: by default all to train, and 100 otherwise",
	"format":          "for load_dataset: sft (the default) or rl",
	"model_path":      "for evaluate: a run's output_dir, a model's folder, or a Hugging Face name",
	"algorithm":       "sft (the default), grpo, or any other of rltool's --algo",
	"model_name":      "a Hugging Face name or a folder",
	"output_dir":      "a new folder for the run (default output)",
	"num_epochs":      "passes over the problems; without it or max_steps, a run has 32 to 200 steps",
	"max_steps":       "steps, in place of num_epochs",
	"batch_size":      "problems in each step",
	"num_generations": "episodes for each problem (default 4)",
	"max_new_tokens":  "the longest reply (default 512)",
	"eval_samples":    "held-out problems to score before and after training (default 300)",
	"use_lora":        "false trains all weights",
	"lora_dropout":    "the share of the adapter's inputs that is dropped in training",
	"reward_type":     "accuracy, length_penalty or step; train uses it as create_reward last made it",
	"penalty_weight":  "for length_penalty (default 0.1)",
	"max_length":      "for length_penalty: the tokens at which the whole penalty applies (default 1024)",
	"step_bonus":      "for step: the pay for each of up to four useful steps (default 0.1)",
	"custom_reward":   "FILE.py:FUNCTION, a reward function as TRL takes it",
}

// inputSchema returns the JSON schema of the parameters, with their descriptions.
func inputSchema() *jsonschema.Schema {
	schema, err := jsonschema.For[parameters](nil)
	if err != nil {
		panic(err) // the type has only what JSON has
	}
	schema.Properties["options"] = optionsSchema()
	for name, description := range descriptions {
		schema.Properties[name].Description = description
	}
	return schema
}

func (p parameters) data() string { return cmp.Or(p.CustomDataset, p.Dataset) }
func (p parameters) out() string  { return cmp.Or(p.OutputDir, p.Options.text("out"), "output") }

// checkPaths refuses any parameter that, read as a path, leads out of the server's folder.
// It also refuses commas, which would make one name a list of several.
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
	modelRun, _, _ := strings.Cut(p.ModelPath, "@") // as in RUN@STEP
	return cmp.Or(
		checkWithin(root, true, p.data(), catalog.Standard().LocalPath(p.data())),
		checkWithin(root, false, p.ModelName, p.ModelPath, modelRun, p.out(), rewardFile, "evals"),
		p.Options.check(root),
	)
}

func checkWithin(root *os.Root, recursive bool, paths ...string) error {
	for _, path := range paths {
		if path != "" && !staysWithin(root, path, recursive) {
			return fmt.Errorf("%s is not within the server's folder; give a path under it", path)
		}
	}
	return nil
}

// staysWithin reports whether a path, which need not exist, lies under root.
// With recursive, all that it holds must do so too.
func staysWithin(root *os.Root, path string, recursive bool) bool {
	local := relative(path)
	if !filepath.IsLocal(local) || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") {
		return false
	}
	// The root follows links, and refuses one that leaves it.
	_, err := root.Stat(local)
	if err == nil && recursive {
		start := filepath.ToSlash(filepath.Clean(local))
		err = fs.WalkDir(root.FS(), start, func(name string, _ fs.DirEntry, _ error) error {
			_, err := root.Stat(name)
			return err
		})
	}
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// uses reports whether an action reads the parameter of this name.
func uses(action, name string) bool {
	choosesData := slices.Contains([]string{"action", "dataset", "custom_dataset", "split", "max_samples"}, name)
	switch action {
	case "evaluate":
		return choosesData || name == "model_path" || name == "max_new_tokens"
	case "load_dataset":
		return choosesData || name == "format" || name == "model_name"
	case "create_reward":
		return slices.Contains([]string{"action", "reward_type", "penalty_weight", "max_length", "step_bonus"}, name)
	}
	return name != "format" && name != "model_path"
}

// tunesReward reports whether the call gives any setting of a reward_type.
func (p parameters) tunesReward() bool {
	return p.PenaltyWeight != nil || p.StepBonus != nil || p.MaxLength != 0
}

// checkUsed refuses a parameter that the action would not read.
func (p parameters) checkUsed(action string) error {
	given, _ := usage.Given(p) // they were read from JSON
	for _, name := range given {
		if !uses(action, name) {
			return fmt.Errorf("%s does not use %s; leave it out", action, name)
		}
	}
	if p.RewardType == "" && p.tunesReward() {
		return errors.New("penalty_weight, max_length and step_bonus need a reward_type")
	}
	return nil
}

// relative returns an absolute path as seen from the current folder, and any other path as it is.
func relative(path string) string {
	here, _ := os.Getwd() // if this fails, an absolute path stays so, and is refused
	if within, err := filepath.Rel(here, path); err == nil {
		return within
	}
	return path
}

// flag returns --name=value, or nothing for a zero value, which leaves the default.
// The value is never an argument of its own, so it cannot be taken for a flag.
func flag(name string, value any) []string {
	if text := fmt.Sprint(value); text != "" && text != "0" {
		return []string{"--" + name + "=" + text}
	}
	return nil
}

// flags is flag for several names, each followed by its value.
func flags(pairs ...any) (args []string) {
	for pair := range slices.Chunk(pairs, 2) {
		args = append(args, flag(pair[0].(string), pair[1])...)
	}
	return args
}

func (p parameters) trainFlags() ([]string, error) {
	var report []string
	if p.UseTensorboard {
		report = append(report, "tensorboard")
	}
	if p.UseWandb {
		report = append(report, "wandb")
	}
	args := append([]string{"train"}, flags(
		"algo", strings.ToLower(cmp.Or(p.Algorithm, p.Options.text("algo"), "sft")),
		"model", p.ModelName,
		"data", p.data(),
		"split", p.Split,
		"limit", p.MaxSamples,
		"out", p.out(),
		"epochs", p.NumEpochs,
		"steps", p.MaxSteps,
		"batch", p.BatchSize,
		"gen", p.NumGenerations,
		"max-tokens", p.MaxNewTokens,
		"eval-limit", p.EvalSamples,
		"lr", p.LearningRate,
		"lora-rank", p.LoRARank,
		"lora-alpha", p.LoRAAlpha,
		"lora-dropout", p.LoRADropout,
		"report", strings.Join(report, ","),
	)...)
	switch {
	case p.UseLoRA == nil || *p.UseLoRA:
		return args, nil
	case p.LoRARank != 0 || p.LoRAAlpha != 0:
		return nil, errors.New("with use_lora false, leave lora_r and lora_alpha out")
	}
	return append(args, "--lora-rank=0"), nil
}

// describeReward describes the reward of reward_type. Its "reward" entry is the value for --reward.
func (p parameters) describeReward() (object, error) {
	weight := *cmp.Or(p.PenaltyWeight, new(0.1))
	bonus := *cmp.Or(p.StepBonus, new(0.1))
	limit := cmp.Or(p.MaxLength, 1024)
	if weight < 0 || weight > 1 || bonus < 0 || limit < 1 {
		return nil, errors.New("penalty_weight must be from 0 to 1, step_bonus 0 or more, and max_length 1 or more")
	}
	described := object{"reward_type": p.RewardType}
	switch p.RewardType {
	case "accuracy":
		described["reward"] = "accuracy=1"
		described["description"] = "1 for a correct answer, else 0"
	case "length_penalty":
		described["reward"] = fmt.Sprintf("accuracy=%.6g,length:%d=%.6g", 1-weight, limit, weight)
		described["penalty_weight"] = weight
		described["max_length"] = limit
		described["description"] = "for a correct answer, 1 - penalty_weight * min(1, tokens / max_length); else 0"
	case "step":
		described["reward"] = fmt.Sprintf("accuracy=1,step=%.6g", 4*bonus)
		described["step_bonus"] = bonus
		described["description"] = "for a correct answer, " +
			"1 + step_bonus for each of up to four calculations that lead to it; else 0"
	default:
		return nil, usage.Unknown("reward_type", p.RewardType, "accuracy", "length_penalty", "step")
	}
	return described, nil
}
