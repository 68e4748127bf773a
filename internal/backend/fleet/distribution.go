package fleet

import (
	"cmp"
	"context"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout/server"
)

// Training needs a server's logprobs to be of the distribution that it drew from. The built-in server's always are.
// llama-server's are if a request asks, and vLLM's under a flag. SGLang's are after temperature, but before top-p.

var errSGLangTopP = usage.Errorf("SGLang gives its logprobs from before top-p, so they are not those of its " +
	"episodes; leave --top-p out, or use --server vllm, llama or builtin")

func (c Config) distribution() grpo.Distribution { return cmp.Or(c.Distribution, grpo.Unchanged) }

func (c Config) checkDialect(dialect server.Dialect) error {
	if dialect == server.SGLang && c.distribution().TopP < 1 {
		return errSGLangTopP
	}
	return nil
}

// checkDistribution refuses a server that gives the model's own logprobs, whatever it has drawn from.
// The replica must hold the base model.
func (f *Fleet) checkDistribution(ctx context.Context, d *deployment) error {
	wanted := f.config.distribution()
	if wanted == grpo.Unchanged || d.builtIn() {
		return nil
	}
	// Each setting is tried alone, and so far from 1 that no noise can hide whether it shows.
	if wanted.Temperature != 1 {
		if err := f.tryDistribution(ctx, d, grpo.Distribution{Temperature: 0.5, TopP: 1}, "--temperature"); err != nil {
			return err
		}
	}
	if wanted.TopP != 1 {
		return f.tryDistribution(ctx, d, grpo.Distribution{Temperature: 1, TopP: 0.5}, "--top-p")
	}
	return nil
}

func (f *Fleet) tryDistribution(ctx context.Context, d *deployment, tried grpo.Distribution, flag string) error {
	sampling := storySampling
	sampling.Temperature = tried.Temperature
	sampling.TopP = tried.TopP
	story, err := f.reply(ctx, d, storyPrompt, sampling)
	if err != nil || story.Logprobs == nil {
		return err
	}
	asDrawn, err := f.worker.ScoreUnder(ctx, tried, rowsOf(story), f.blankAdapter)
	if err != nil {
		return err
	}
	gapUnchanged, err := f.gapFromLearner(ctx, story, f.blankAdapter)
	if err == nil && gapUnchanged < meanDistance(asDrawn[0], story.Logprobs) {
		return usage.Errorf("its logprobs are from before %s, so they are not those of its episodes", flag)
	}
	return err
}
