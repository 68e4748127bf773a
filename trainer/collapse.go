package trainer

// A collapse is found in two parts. A fall in the training or the held-out reward costs nothing to see, and raises
// the alarm. Validation then compares checkpoints on the same problems, and it alone chooses the result.

import (
	"context"
	"fmt"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// examineIfFalling stops a stage whose training rewards have fallen sharply, if validation confirms that.
func (v *validator) examineIfFalling(ctx context.Context) error {
	state := v.journal.state
	if !state.Trend.Falls() {
		return nil
	}
	fall := fmt.Sprintf("the training reward had fallen sharply by step %d", state.Step)
	if v.schedule.options.NoValidate {
		if v.console.firstTime("collapse") {
			v.console.Printf("Warning: %s, and under --no-validate the run goes on. Try a lower --lr.", fall)
			v.console.noticeInVerdict(fall + ", and --no-validate keeps the last checkpoint all the same")
		}
		return nil
	}
	v.console.Printf("The training reward has fallen sharply, so the model is compared with its earlier checkpoints.")
	return v.examine(ctx)
}

// examineLast chooses the result again, in a stage that has ended with its last checkpoint unvalidated.
func (v *validator) examineLast(ctx context.Context) error {
	if v.schedule.options.NoValidate || v.schedule.stage.FromData || v.hasValidated(v.journal.state.Step) {
		return nil
	}
	v.console.Printf("The held-out reward has fallen, so the model is compared with its earlier checkpoints.")
	if err := v.examine(ctx); err != nil {
		return err
	}
	return v.chooseResult(ctx)
}

// examine validates the stage's start, its peak and the latest checkpoint. After a false alarm the trend starts anew.
func (v *validator) examine(ctx context.Context) error {
	state := v.journal.state
	var policies []run.State
	if peak := state.Trend.Peak; v.journal.dir.IsWhole(peak.Checkpoint) { // a run that had finished has not kept it
		policies = append(policies, run.State{Step: peak.Step, Checkpoint: peak.Checkpoint})
	}
	if err := v.validate(ctx, append(policies, latestOf(state))...); err != nil {
		return err
	}
	next := v.journal.state
	next.Collapsed = next.Drops > 0
	next.Trend = run.Trend{}
	return v.journal.commit(next)
}

// rewardFell reports whether the second of two held-out scores has a clearly lower reward.
func rewardFell(before, after []run.Group) bool {
	c := eval.CompareBy(eval.Reward, run.Outcomes(before), run.Outcomes(after))
	return c.N > 0 && c.Difference < 0 && c.PValue < eval.SignificanceLevel
}
