package trainer

import "fmt"

// A warning is a sign that a run is going wrong, with its remedy.
type warning struct{ topic, text string }

// A window is some steps in a row.
type window []metrics

// mean is over the steps that have the figure, and NaN if none has, so that no comparison holds.
func (w window) mean(figure func(metrics) *float64) float64 {
	var total, count float64
	for _, m := range w {
		if value := figure(m); value != nil {
			total, count = total+*value, count+1
		}
	}
	return total / count
}

func (w window) recent() window { return w[max(0, len(w)-3):] }

func rewardOf(m metrics) *float64   { return m.Reward }
func accuracyOf(m metrics) *float64 { return m.Accuracy }
func cutOffOf(m metrics) *float64   { return &m.CutOff }
func toolUseOf(m metrics) *float64  { return &m.ToolUse }
func usefulOf(m metrics) *float64   { return new(float64(m.UsefulGroups) / float64(m.Groups)) }

func entropyOf(m metrics) *float64 {
	if m.UpdateStats == nil {
		return nil
	}
	return m.Entropy
}

// One step's figures are of a few problems, so a trend compares the means of this many first and last steps.
const trendSteps = 5

// warnings returns what is wrong with a stage's steps so far.
func (o *Options) warnings(steps window) (found []warning) {
	warn := func(topic, format string, args ...any) {
		found = append(found, warning{topic, fmt.Sprintf(format, args...)})
	}
	recent := steps.recent()
	if share := recent.mean(cutOffOf); share > 0.2 {
		warn("cut-offs", "%.0f%% of the episodes are cut off, and earn nothing. Raise --max-tokens, to %d say.", 100*share, 2*o.MaxTokens)
	}
	solved := recent.mean(accuracyOf) > 0.9
	if none := recent.mean(usefulOf) == 0; none && solved {
		warn("useless", "no group teaches anything, because nearly every episode is correct. Use harder problems.")
	} else if none && len(steps) >= 3 {
		warn("useless", "no group of the last three steps taught anything: their episodes all had the same reward. Raise --gen, or use problems that the model sometimes solves.")
	}
	if o.Tools != "" && recent.mean(toolUseOf) < 0.05 {
		warn("tools", "the model has next to no tool calls. Teach them first, with --algo sft,%s, or reward them.", o.lastAlgo())
	}
	if len(steps) < 2*trendSteps {
		return found
	}
	early, late := steps[:trendSteps], steps[len(steps)-trendSteps:]
	if late.mean(rewardOf) > early.mean(rewardOf) && late.mean(accuracyOf) < early.mean(accuracyOf)-0.1 {
		warn("hacking", "the reward is rising while accuracy falls, from %.0f%% to %.0f%%, so it is being gamed. Give accuracy more weight in --reward.",
			100*early.mean(accuracyOf), 100*late.mean(accuracyOf))
	}
	switch was, is := early.mean(entropyOf), late.mean(entropyOf); {
	case is < was/4 && is < 0.1 && !solved:
		warn("entropy", "entropy has collapsed from %.2f to %.2f, so a group's episodes are alike. Lower --lr, or use --algo dapo or --kl 0.01.", was, is)
	case is > 3*was && is > 1:
		warn("entropy", "entropy has exploded from %.2f to %.2f, so replies are turning to noise. Lower --lr, or add --kl 0.01.", was, is)
	}
	return found
}

// watch gives each warning once. It fails if next to no episode finishes.
func (l *loop) watch() error {
	if l.stage.given {
		return nil
	}
	for _, w := range l.options.warnings(l.history) {
		if l.firstTime(w.topic) {
			l.show.Printf("Warning: %s", w.text)
		}
	}
	if share := l.history.recent().mean(cutOffOf); share > 0.9 && len(l.history) >= trendSteps && l.goesOn() {
		return fmt.Errorf("%.0f%% of the last three steps' episodes were cut off; go on in a new run, with --init %s --max-tokens %d", 100*share, l.dir, 2*l.options.MaxTokens)
	}
	return nil
}
