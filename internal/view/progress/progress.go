// Package progress words what a run shows while it trains: its plan, a row for each step, and its held-out scores.
package progress

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
)

// Plan says what the stages will do.
func Plan(o *config.Options, stages []config.Stage) string {
	var parts []string
	for _, stage := range stages {
		part := fmt.Sprintf("%s steps of %d problems x %d episodes", stage.Name, stage.Batch, o.Gen)
		if stage.FromData {
			part = fmt.Sprintf("%s steps of %d rows", stage.Name, stage.Batch)
		}
		if stage.Steps > 0 {
			part = fmt.Sprint(stage.Steps, " ", part)
		}
		parts = append(parts, part)
	}
	plan := strings.Join(parts, ", then ")
	if o.Time > 0 {
		plan += ", within " + display.Duration(o.Time)
	}
	return plan
}

// A Table has a row for each step of a stage.
type Table struct {
	Options *config.Options
	Stage   config.Stage
	Reward  reward.Mix
}

type column struct{ title, value string }

// Row returns a step's row, and the header that fits it. number is how the step is counted, as in "3/32".
func (t Table) Row(m run.Metrics, number string, timeLeft time.Duration) (header, row string) {
	columns := []column{{"   step", number}}
	switch {
	case !t.Stage.FromData:
		columns = append(columns, t.samplingColumns(m)...)
	case m.UpdateStats == nil:
		columns = append(columns, column{"  loss", "-"})
	default:
		columns = append(columns, column{"  loss", fmt.Sprintf("%.3f", m.Loss)})
	}
	if m.UpdateStats != nil && m.PairAccuracy != nil {
		columns = append(columns, column{"pairs right", percent(m.PairAccuracy, 0)})
	}
	columns = append(columns,
		column{"tokens", fmt.Sprintf("%.0f", m.MeanTokens)},
		column{"time", display.Duration(time.Duration(m.Seconds * float64(time.Second)))},
		column{" left", display.Duration(timeLeft)})
	for _, c := range columns {
		header += c.title + "  "
		row += fmt.Sprintf("%*s  ", len(c.title), c.value)
	}
	return strings.TrimRight(header, " "), strings.TrimRight(row, " ")
}

func (t Table) samplingColumns(m run.Metrics) []column {
	var columns []column
	// Under other rewards the grader's verdict may say nothing about the task.
	if t.Options.Metric == "accuracy" || slices.ContainsFunc(t.Reward, reward.Part.IsGraded) {
		columns = append(columns, column{"accuracy", percent(m.Accuracy, 0)})
	}
	if len(t.Reward) > 0 {
		columns = append(columns, column{"reward", fmt.Sprintf("%.3f", *m.Reward)})
	}
	if m.TeacherKL != nil {
		columns = append(columns, column{"teacher kl", fmt.Sprintf("%.3f", *m.TeacherKL)})
	}
	for _, part := range t.Reward {
		if part.Name != "accuracy" || part.IsProgram() {
			columns = append(columns, column{"r:" + part.Name, fmt.Sprintf("%.2f", m.Rewards[part.Name])})
		}
	}
	if t.Options.Tools != "" {
		columns = append(columns, column{"tools", percent(&m.ToolUse, 0)})
	}
	if m.UpdateStats != nil && m.KL != nil {
		columns = append(columns, column{"    kl", fmt.Sprintf("%.4f", *m.KL)})
	}
	if t.Options.Staleness > 0 {
		columns = append(columns, column{"stale", fmt.Sprintf("%.1f", m.Staleness)})
	}
	if t.Options.Staleness > 0 && !t.Options.InOrder {
		columns = append(columns, column{"dropped", fmt.Sprint(m.DroppedGroups)})
	}
	return append(columns, column{"useful", fmt.Sprintf("%d/%d", m.UsefulGroups, m.Groups)})
}

var scoreTimes = map[string]string{
	run.Before:   "before training",
	run.AfterSFT: "after SFT",
	run.After:    "after training",
}

// Score describes the held-out score of a name.
func Score(name string, groups []run.Group, took time.Duration) string {
	var score string
	switch metric := groups[0].OwnMetric(); metric {
	case "":
		score = figures(run.Measure(groups))
	case eval.PairAccuracy:
		score = "pair accuracy " + percent(new(stat.Mean(run.OwnScores(groups), nil)), 1)
	default:
		score = fmt.Sprintf("%s %.3f", metric, stat.Mean(run.OwnScores(groups), nil))
	}
	return fmt.Sprintf("%d held-out problems %s: %s, scored in %s",
		len(groups), scoreTimes[name], score, display.Duration(took))
}

// figures gives the accuracy if there are golds, the reward, and those of its parts that the default one lacks.
func figures(m run.Metrics) string {
	var parts []string
	if m.Accuracy != nil {
		parts = append(parts, "accuracy "+percent(m.Accuracy, 1))
	}
	parts = append(parts, fmt.Sprintf("reward %.3f", *m.Reward))
	for _, name := range slices.Sorted(maps.Keys(m.Rewards)) {
		if len(m.Rewards) > 1 && !slices.Contains(config.Spellings(config.DefaultReward), name) {
			parts = append(parts, fmt.Sprintf("%s %.3f", eval.PartMetric(name), m.Rewards[name]))
		}
	}
	return strings.Join(parts, ", ")
}

func percent(share *float64, places int) string {
	if share == nil {
		return "-"
	}
	return fmt.Sprintf("%.*f%%", places, *share*100)
}
