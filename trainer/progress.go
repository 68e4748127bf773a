package trainer

import (
	"fmt"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
)

func (l *loop) timeLeft() string {
	left := l.spare()
	if l.stage.steps > 0 {
		left = min(left, l.clock.perStep()*time.Duration(l.stage.steps-l.taken()))
	}
	return display.Duration(max(0, left) + l.clock.scoring)
}

// outOf numbers a step, with the stage's last where that is known.
func (l *loop) outOf(step int, separator string) string {
	if l.stage.steps == 0 {
		return fmt.Sprint(step)
	}
	return fmt.Sprint(step, separator, l.state.StageFrom+l.stage.steps)
}

func (l *loop) label(doing string) string {
	return fmt.Sprintf("Step %s, %s", l.outOf(l.state.Step+1, " of "), doing)
}

type column struct{ title, value string }

func (l *loop) showStep(m metrics) {
	columns := []column{{"   step", l.outOf(m.Step, "/")}}
	if l.stage.given && m.UpdateStats == nil {
		columns = append(columns, column{"  loss", "-"})
	} else if l.stage.given {
		columns = append(columns, column{"  loss", fmt.Sprintf("%.3f", m.Loss)})
	} else {
		columns = append(columns, l.samplingColumns(m)...)
	}
	columns = append(columns,
		column{"tokens", fmt.Sprintf("%.0f", m.MeanTokens)},
		column{"time", display.Duration(time.Duration(m.Seconds * float64(time.Second)))},
		column{" left", l.timeLeft()})
	var header, row strings.Builder
	for _, c := range columns {
		fmt.Fprintf(&header, "%s  ", c.title)
		fmt.Fprintf(&row, "%*s  ", len(c.title), c.value)
	}
	if l.clock.steps%25 == 1 {
		l.show.Printf("%s", strings.TrimRight(header.String(), " "))
	}
	l.show.Printf("%s", strings.TrimRight(row.String(), " "))
	l.noticeErrors(m.Errors)
	if m.UpdateStats != nil && m.ActivationCheckpointing && l.firstTime("checkpointing") {
		l.show.Notice("Memory is short, so long episodes use activation checkpointing, which is slower and gives the same update.")
	}
}

func (l *loop) samplingColumns(m metrics) []column {
	columns := []column{{"accuracy", percent(m.Accuracy, 0)}, {"reward", fmt.Sprintf("%.3f", *m.Reward)}}
	for _, part := range l.Reward {
		if part.Name != "accuracy" {
			columns = append(columns, column{"r:" + part.Name, fmt.Sprintf("%.2f", m.Rewards[part.Name])})
		}
	}
	if l.options.Tools != "" {
		columns = append(columns, column{"tools", fmt.Sprintf("%.0f%%", 100*m.ToolUse)})
	}
	if m.UpdateStats != nil && m.KL != nil {
		columns = append(columns, column{"    kl", fmt.Sprintf("%.4f", *m.KL)})
	}
	if l.options.Staleness > 0 {
		columns = append(columns, column{"stale", fmt.Sprintf("%.1f", m.Staleness)}, column{"dropped", fmt.Sprint(m.DroppedGroups)})
	}
	return append(columns, column{"useful", fmt.Sprintf("%d/%d", m.UsefulGroups, m.Groups)})
}

var scoreTimes = map[string]string{run.Before: "before training", run.AfterSFT: "after SFT", run.After: "after training"}

func (l *loop) showScore(name string, records []record) {
	m := measure(0, records, nil)
	var score string
	if records[0].Given {
		values, pairs := likelihoods(records)
		score = fmt.Sprintf("%s %.3f", map[bool]string{false: "loss", true: "margin"}[pairs], stat.Mean(values, nil))
	} else {
		score = fmt.Sprintf("accuracy %s, reward %.3f", percent(m.Accuracy, 1), *m.Reward)
	}
	l.show.Printf("%d held-out problems %s: %s, scored in %s", m.Groups, scoreTimes[name], score, display.Duration(l.clock.scoring))
	l.noticeErrors(m.Errors)
}

func percent(share *float64, places int) string {
	if share == nil {
		return "-"
	}
	return fmt.Sprintf("%.*f%%", places, 100**share)
}

func (l *loop) firstTime(topic string) bool {
	first := !l.told[topic]
	l.told[topic] = true
	return first
}

// notice tells the user now, and again in the verdict.
func (l *loop) notice(text string) {
	if l.firstTime(text) {
		l.Notices = append(l.Notices, text)
		l.show.Notice(text)
	}
}

func (l *loop) noticeErrors(failed int) {
	if failed > 0 {
		l.show.Notice(fmt.Sprintf("%d episodes failed and were left out; their errors are in %s.", failed, l.dir.Path("episodes")))
	}
}
