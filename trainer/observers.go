package trainer

import (
	"fmt"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/advice"
	"github.com/rltool/rltool/internal/view/progress"
	"github.com/rltool/rltool/internal/view/report"
	"github.com/rltool/rltool/reward"
)

const rowsUnderAHeader = 25

// showSteps prints a row for each step.
func showSteps(console *console, schedule *schedule, mix reward.Mix) observer {
	table := progress.Table{Options: schedule.options, Stage: schedule.stage, Reward: mix}
	journal := schedule.journal
	return func(m run.Metrics) error {
		header, row := table.Row(m, schedule.number(m.Step, "/"), schedule.timeLeft())
		if journal.clock.steps%rowsUnderAHeader == 1 {
			console.Printf("%s", header)
		}
		console.Printf("%s", row)
		console.noticeFailures(m.Errors, journal.dir)
		if m.UpdateStats != nil && m.ActivationCheckpointing && console.firstTime("checkpointing") {
			console.Notice("Memory is short, so long episodes use activation checkpointing, " +
				"which is slower and gives the same update.")
		}
		return nil
	}
}

// logSteps sends each step to the loggers of --report.
func logSteps(reporter *report.Reporter) observer {
	return func(m run.Metrics) error {
		reporter.Log(m.Step, run.Figures(m))
		return nil
	}
}

// watchSteps gives each warning once, and ends a run in which next to no episode finishes.
func watchSteps(console *console, schedule *schedule) observer {
	o, journal := schedule.options, schedule.journal
	return func(run.Metrics) error {
		for _, warning := range advice.Warnings(o, journal.history) {
			if console.firstTime(warning.Topic) {
				console.Printf("Warning: %s", warning.Text)
			}
		}
		cutOff := journal.history.RecentCutOff()
		if cutOff > 0.9 && len(journal.history) >= advice.TrendSteps && schedule.goesOn() {
			return fmt.Errorf("%.0f%% of the last three steps' episodes were cut off; "+
				"go on in a new run, with --init %s --max-tokens %d", 100*cutOff, journal.dir, 2*o.MaxTokens)
		}
		return nil
	}
}
