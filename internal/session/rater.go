package session

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/backend/rater"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A rewardModel is shown replies as it saw them in its own training, whatever the policy's prompt is.
type rewardModel struct {
	rater.Rater
	run.RatingPrompt
}

func (m rewardModel) Rate(ctx context.Context, p dataset.Problem, replies [][]rollout.Message) ([]float64, error) {
	tools, err := demo.Offered(p, nil)
	if err != nil {
		return nil, err
	}
	var conversations []rollout.Request
	for _, reply := range replies {
		messages := slices.Concat(p.Prompt(m.System), reply)
		conversations = append(conversations, rollout.Request{Messages: messages, Tools: tools})
	}
	return m.Rater.Rate(ctx, conversations, m.Think)
}

// OpenRater finds a reward model: a run of --algo rm, its export, or a sequence classifier. It starts no process.
func (s *Session) OpenRater(name string) (reward.Rater, error) {
	o := &s.Options
	config := rater.Config{
		Model:           name,
		Device:          o.Device,
		Precision:       o.Precision,
		TrustRemoteCode: o.TrustRemoteCode,
		Python:          o.Python,
		Timeout:         o.Timeout,
	}
	var model rewardModel
	_ = run.Dir(name).ReadJSON(run.RatingPromptFile, &model.RatingPrompt) // only an export has one
	if isAdapter(name) {
		adapter, err := run.FindAdapter(name)
		if err != nil {
			return nil, fmt.Errorf("the reward model:%s: %w", name, err)
		}
		if !adapter.IsRewardModel() {
			return nil, usage.Errorf("%s writes replies, and cannot rate them; "+
				"train a reward model with --algo rm", name)
		}
		config.Model, config.Revision, config.Adapter = adapter.Base, adapter.Revision, adapter.Folder
		if adapter.Run != "" {
			stored, err := OpenRun(string(adapter.Run))
			if err != nil {
				return nil, err
			}
			config.Model, config.Revision = stored.Options.Model, stored.ModelRevision
			model.RatingPrompt = run.RatingPrompt{System: stored.Options.System, Think: stored.Options.Think}
			if stored.Options.Quant != "none" {
				s.Show.Notice(name + " was trained on quantised weights, and rates on its base model's full ones.")
			}
		}
	}
	model.Rater = rater.New(config, func(status string) { s.Show.Printf("%s", status) })
	return model, nil
}

// isAdapter tells a run or a PEFT folder from a whole model. A name within a folder that exists is taken for a run,
// so that a mistyped one is not looked up on the Hub, where it may be somebody else's model.
func isAdapter(name string) bool {
	if exists(filepath.Join(name, "config.json")) {
		return false
	}
	_, notARun := run.Locate(name)
	folder := filepath.Dir(name)
	return notARun == nil || exists(name) || folder != "." && exists(folder)
}

// RaterDigest goes by the weights of a reward model that is on this machine, and else by its name.
func RaterDigest(ctx context.Context, name string) string {
	if adapter, err := run.FindAdapter(name); err == nil {
		name = adapter.Folder
	}
	return modelDigest(ctx, name)
}

// modelDigest goes by a folder's content, wherever that is, and by any other model's name.
func modelDigest(ctx context.Context, name string, more ...any) string {
	if exists(name) {
		return digest.New(ctx).Model(name).String()
	}
	return digest.New(ctx, name, more).String()
}

// RefuseRewardModel is the error of a command that needs replies, and has been given a reward model.
func RefuseRewardModel(name string) error {
	return usage.Errorf("%s is a reward model, which rates replies and writes none; "+
		"train a policy on it with --reward model:%[1]s", name)
}
