package run

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
)

const (
	adapterWeights = "adapter_model.safetensors"
	adapterConfig  = "adapter_config.json"
	modelConfig    = "config.json"
)

// An Adapter is a PEFT folder, or at rank 0 a run's whole model.
type Adapter struct {
	Folder string `json:"-"`
	// Run is the one that keeps the adapter, if any.
	Run   Dir     `json:"-"`
	Base  string  `json:"base_model_name_or_path"`
	Rank  int     `json:"r"`
	Alpha float64 `json:"lora_alpha"`
	Task  string  `json:"task_type"`
	// Revision is that of the base, in an export.
	Revision string `json:"revision"`
}

// RatingPromptFile is in the export of a reward model.
const RatingPromptFile = "rating_prompt.json"

// A RatingPrompt is how a reward model was shown a conversation in training, and so must be whenever it rates one.
type RatingPrompt struct {
	System string `json:"system"`
	Think  bool   `json:"think"`
}

// IsRewardModel reports whether the adapter has a head that rates replies.
func (a Adapter) IsRewardModel() bool { return a.Task == "SEQ_CLS" }

// FindAdapter opens a PEFT folder, or what a run has learned, in the end or by one of its steps.
func FindAdapter(name string) (a Adapter, err error) {
	a.Folder = name
	a.Run, _, _ = holderOf(name)
	isPEFT := Dir(name).matching(adapterConfig) != nil
	isRunsModel := a.Run != "" && Dir(name).isWholeModel()
	if !isPEFT && !isRunsModel {
		ref, err := Locate(name)
		if err != nil {
			return a, usage.Errorf("%s has no %s, so it is no PEFT folder; as a run: %w", name, adapterConfig, err)
		}
		a.Run = ref.Dir
		if a.Folder, _, err = ref.Adapter(); err != nil {
			return a, err
		}
		if a.Folder == "" {
			return a, usage.Errorf("%s %s, so it has no adapter", ref, ref.WhyUntrained())
		}
	}
	if Dir(a.Folder).isWholeModel() {
		return a, nil
	}
	if err := Dir(a.Folder).ReadJSON(adapterConfig, &a); err != nil {
		return a, usage.Errorf("%w", err)
	}
	if _, err := os.Stat(filepath.Join(a.Folder, adapterWeights)); err != nil || a.Rank < 1 {
		return a, usage.Errorf("%s is no LoRA adapter with weights in %s, "+
			"and no other kind is loaded", a.Folder, adapterWeights)
	}
	return a, nil
}

// Adapter returns the folder of what the run has learned so far. It is empty if that is nothing.
func (d Dir) Adapter() (folder string, version int, err error) {
	state, err := d.State()
	if err != nil {
		return "", 0, err
	}
	switch {
	case state.Result() == "":
		return "", 0, nil
	case state.Status == Running:
		return d.Path(state.Checkpoint), state.PolicyVersion, nil
	}
	return d.Path(adapterDir), state.PolicyVersion, nil
}

func (d Dir) isWholeModel() bool {
	return d.matching(adapterConfig) == nil && d.matching(modelConfig) != nil
}

// CopyAdapter copies a PEFT folder or a whole model into the run, without any optimizer.
func (d Dir) CopyAdapter(from, entry string) error {
	names := []string{adapterWeights, adapterConfig}
	if Dir(from).isWholeModel() {
		onlyForResuming := func(name string) bool { return name == "optimizer.safetensors" || name == sealFile }
		names = slices.DeleteFunc(Dir(from).matching("*.*"), onlyForResuming)
	}
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		if err := WriteFile(d.Path(entry, name), content); err != nil {
			return err
		}
	}
	return nil
}
