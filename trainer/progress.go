package trainer

import (
	"fmt"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/display"
)

// A clock forecasts the time left from the steps so far, and from the first held-out score.
type clock struct {
	scoring, stepping time.Duration
}

func (l *loop) timeLeft() string {
	perStep := l.clock.stepping / time.Duration(l.state.Step)
	return display.Duration(perStep*time.Duration(l.options.Steps-l.state.Step) + l.clock.scoring)
}

func (l *loop) label(step int, doing string) string {
	return fmt.Sprintf("Step %d of %d, %s", step, l.options.Steps, doing)
}

func (l *loop) showStep(m metrics) {
	l.clock.stepping += time.Duration(m.Seconds * float64(time.Second))
	columns := [][2]string{
		{"   step", fmt.Sprintf("%d/%d", m.Step, l.options.Steps)},
		{"accuracy", percent(m.Accuracy, 0)},
		{"reward", fmt.Sprintf("%.3f", m.Reward)},
	}
	for _, part := range l.Reward {
		if part.Name != "accuracy" {
			columns = append(columns, [2]string{"r:" + part.Name, fmt.Sprintf("%.2f", m.Rewards[part.Name])})
		}
	}
	if l.options.Tools != "" {
		columns = append(columns, [2]string{"tools", fmt.Sprintf("%.0f%%", 100*m.ToolUse)})
	}
	columns = append(columns,
		[2]string{"useful", fmt.Sprintf("%d/%d", m.UsefulGroups, m.Groups)},
		[2]string{"tokens", fmt.Sprintf("%.0f", m.MeanTokens)},
		[2]string{"time", display.Duration(time.Duration(m.Seconds * float64(time.Second)))},
		[2]string{" left", l.timeLeft()})
	var header, row strings.Builder
	for _, column := range columns {
		fmt.Fprintf(&header, "%s  ", column[0])
		fmt.Fprintf(&row, "%*s  ", len(column[0]), column[1])
	}
	if m.Step%25 == 1 {
		l.show.Printf("%s", strings.TrimRight(header.String(), " "))
	}
	l.show.Printf("%s", strings.TrimRight(row.String(), " "))
	l.noticeErrors(m.Errors)
	if m.updateStats != nil && m.ActivationCheckpointing && !l.checkpointing {
		l.checkpointing = true
		l.show.Notice("Memory is short, so long episodes use activation checkpointing, which is slower and gives the same update.")
	}
}

func (l *loop) showScore(when string, m metrics) {
	l.show.Printf("%d held-out problems %s training: accuracy %s, reward %.3f, scored in %s",
		m.Groups, when, percent(m.Accuracy, 1), m.Reward, display.Duration(l.clock.scoring))
	l.noticeErrors(m.Errors)
}

func percent(share *float64, places int) string {
	if share == nil {
		return "-"
	}
	return fmt.Sprintf("%.*f%%", places, 100**share)
}

func (l *loop) noticeErrors(failed int) {
	if failed > 0 {
		l.show.Notice(fmt.Sprintf("%d episodes failed and were left out; their errors are in %s.", failed, l.dir.Path("episodes")))
	}
}
