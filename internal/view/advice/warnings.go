// Package advice reads a run's steps and episodes for signs of trouble, and says what to change.
package advice

import (
	"fmt"

	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
)

// A Warning is a sign that a run is going wrong, with its remedy. One topic is worth saying once.
type Warning struct{ Topic, Text string }

// TrendSteps is how many first and last steps a trend compares, since one step's figures are of a few problems.
const TrendSteps = 5

// A History is the first and the latest steps of a stage.
type History []run.Metrics

// With adds a step, and forgets those that no trend needs.
func (h History) With(step run.Metrics) History {
	h = append(h, step)
	if len(h) > 2*TrendSteps {
		h = append(h[:TrendSteps], h[len(h)-TrendSteps:]...)
	}
	return h
}

// mean is over the steps that have the figure, and NaN if none has, so that no comparison holds.
func (h History) mean(figure func(run.Metrics) *float64) float64 {
	var total, count float64
	for _, step := range h {
		if value := figure(step); value != nil {
			total += *value
			count++
		}
	}
	return total / count
}

func (h History) recent() History { return h[max(0, len(h)-3):] }

// RecentCutOff is the share of the last three steps' episodes that were cut off.
func (h History) RecentCutOff() float64 { return h.recent().mean(cutOffOf) }

// Useful is the share of groups that teach.
func (h History) Useful() float64 { return h.mean(usefulOf) }

func rewardOf(m run.Metrics) *float64   { return m.Reward }
func accuracyOf(m run.Metrics) *float64 { return m.Accuracy }
func cutOffOf(m run.Metrics) *float64   { return &m.CutOff }
func toolUseOf(m run.Metrics) *float64  { return &m.ToolUse }
func usefulOf(m run.Metrics) *float64   { return new(float64(m.UsefulGroups) / float64(m.Groups)) }

func entropyOf(m run.Metrics) *float64 {
	if m.UpdateStats == nil {
		return nil
	}
	return m.Entropy
}

// Warnings returns what is wrong with a stage's steps so far.
func Warnings(o *config.Options, steps History) (found []Warning) {
	warn := func(topic, format string, args ...any) {
		found = append(found, Warning{topic, fmt.Sprintf(format, args...)})
	}
	if share := steps.RecentCutOff(); share > 0.2 {
		remedy := fmt.Sprintf("Raise --max-tokens, to %d say.", 2*o.MaxTokens)
		if len(reward.Items(o.Reward, "py", "cmd")) > 0 { // which see an unfinished reply, and may pay for it
			remedy += " But first see that your reward does not pay for running on."
		}
		warn("cut-offs", "%.0f%% of the episodes are cut off before they answer. %s", 100*share, remedy)
	}
	recent := steps.recent()
	solved := o.PaysAccuracy() && recent.mean(accuracyOf) > 0.9
	allTied := recent.Useful() == 0
	if allTied && solved {
		warn("useless", "no group teaches anything, because nearly every episode is correct. Use harder problems.")
	} else if allTied && len(steps) >= 3 {
		warn("useless", "no group of the last three steps taught anything: their episodes all had the same reward. "+
			"Raise --gen, or use problems on which the model's replies earn different rewards.")
	}
	if o.Tools != "" && recent.mean(toolUseOf) < 0.05 {
		warn("tools", "the model has next to no tool calls. Teach them first, with --algo sft,%s, or reward them.",
			o.LastAlgo())
	}
	if len(steps) < 2*TrendSteps {
		return found
	}

	early := steps[:TrendSteps]
	late := steps[len(steps)-TrendSteps:]
	rewardRises := late.mean(rewardOf) > early.mean(rewardOf)
	if o.JudgedByAccuracy() && rewardRises && late.mean(accuracyOf) < early.mean(accuracyOf)-0.1 {
		remedy := "Add accuracy to --reward, or mend the reward."
		if o.PaysAccuracy() {
			remedy = "Give accuracy more weight in --reward."
		}
		warn("hacking", "the reward is rising while accuracy falls, from %.0f%% to %.0f%%, so it is being gamed. %s",
			100*early.mean(accuracyOf), 100*late.mean(accuracyOf), remedy)
	}
	was := early.mean(entropyOf)
	is := late.mean(entropyOf)
	if is < was/4 && is < 0.1 && !solved {
		warn("entropy", "entropy has collapsed from %.2f to %.2f, so a group's episodes are alike. "+
			"Lower --lr, or use --algo dapo or --kl 0.01.", was, is)
	} else if is > 3*was && is > 1 {
		warn("entropy", "entropy has exploded from %.2f to %.2f, so replies are turning to noise. "+
			"Lower --lr, or add --kl 0.01.", was, is)
	}
	return found
}
