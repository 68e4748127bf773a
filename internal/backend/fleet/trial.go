package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/rltool/rltool/rollout"
)

// A story has many tokens that could have been others, so its logprobs show a change of the model.
const storyPrompt = "Tell me a long story."

var storySampling = rollout.Sampling{MaxTokens: 96, Temperature: 1}

// mostBaseGap is the mean distance of logprobs that another rounding of the same weights may explain.
const mostBaseGap = 0.3

// holdTrial proves a replica against the learner before any training: first on the base model, and then under a
// random adapter. A server that leaves out even a part of an adapter would train on episodes of another policy.
func (f *Fleet) holdTrial(ctx context.Context, base *deployment) error {
	story, baseGap, err := f.tellStory(ctx, base, f.blankAdapter)
	if err != nil {
		return err
	}
	if baseGap > mostBaseGap {
		return fmt.Errorf("%s cannot train: its logprobs are %.2f a token from the learner's", base.name, baseGap)
	}

	folder := filepath.Join(f.scratch, "trial")
	if err := f.worker.SaveTrial(ctx, rowsOf(story), folder); err != nil {
		return err
	}
	trial, err := f.load(ctx, base.member, &version{folder: folder})
	if err != nil {
		return f.explainFailure(base.member, err)
	}
	story, gap, err := f.tellStory(ctx, trial, folder)
	if err := errors.Join(err, base.loader.unload(ctx, trial.policy.Model)); err != nil {
		return err
	}
	gapWithout, err := f.gapFromLearner(ctx, story, f.blankAdapter)
	if err != nil {
		return err
	}
	const found = "%s's logprobs are %.3f a token from the learner's under a trial adapter, " +
		"%.3f from the learner's without it, and %.3f apart on the base model"
	report := fmt.Sprintf(found, base.name, gap, gapWithout, baseGap)
	if !followsAdapter(baseGap, gap, gapWithout) {
		return errors.New(report + ", so it does not apply the whole adapter; " +
			"try --lora-target-modules q_proj,k_proj,v_proj,o_proj")
	}
	_, _ = fmt.Fprintln(f.config.Log, report)
	return nil
}

// followsAdapter reports whether a server is much nearer to the learner with the adapter than to the one without.
func followsAdapter(baseGap, gap, gapWithout float64) bool {
	return gap < 1.5*baseGap+gapWithout/6
}

// tellStory samples one, and returns its distance from the learner under the adapter in folder.
func (f *Fleet) tellStory(ctx context.Context, d *deployment, folder string) (rollout.Turn, float64, error) {
	story, err := f.reply(ctx, d, storyPrompt, storySampling)
	if err == nil && story.Logprobs == nil {
		err = errors.New("it gives no logprobs")
	}
	if err != nil {
		return story, 0, f.explainFailure(d.member, err)
	}
	gap, err := f.gapFromLearner(ctx, story, folder)
	return story, gap, err
}

func (f *Fleet) gapFromLearner(ctx context.Context, turn rollout.Turn, folder string) (float64, error) {
	logprobs, err := f.scoreWithLearner(ctx, turn, folder)
	if err != nil {
		return 0, err
	}
	return meanDistance(logprobs, turn.Logprobs), nil
}
