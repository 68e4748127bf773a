package trainer

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/reward"
)

// A setupCheck sees to it that the scores before and after training are measured alike, and keeps run.json.
type setupCheck struct {
	job     *Job
	journal *journal
	// stored is the setup of the stored scores, and changes are those that it has gone through.
	stored  run.Setup
	changes []run.Change
	// scoring describes the rewards and the metric of that setup.
	scoring run.Scoring
	// model is the setup of the model that the worker holds, and problems a digest of those that are scored.
	model    run.Setup
	problems string
}

func newSetupCheck(job *Job, journal *journal) *setupCheck {
	c := &setupCheck{job: job, journal: journal}
	c.problems = digest.New(context.Background(), job.HeldOut, job.Validation).String()
	if job.resumed != nil {
		c.stored, c.changes, c.scoring = job.resumed.Setup, job.resumed.Changes, job.resumed.Scoring
	}
	return c
}

func (c *setupCheck) current(ctx context.Context) run.Setup {
	setup := c.job.session.AgentSetup(ctx)
	maps.Copy(setup, c.model)
	setup["reward"] = c.job.session.RewardDigest(ctx, c.job.Reward)
	if check := c.job.yardstick().Check; check != nil {
		setup["metric"] = c.job.session.RewardDigest(ctx, check)
	}
	setup["held-out problems"] = c.problems
	return setup
}

// check sets the stored scores aside if they were taken with another setup, or an unknown one, so that they are
// taken again. With replay it tries the rewards too. It then writes run.json.
func (c *setupCheck) check(ctx context.Context, replay bool) (changed bool, err error) {
	setup := c.current(ctx)
	scoring := c.job.session.Scoring(ctx)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	differences := setup.Differences(c.stored)
	if differences == nil && replay && c.rewardsDiffer(ctx) {
		differences = []string{"reward"}
	}
	step := c.journal.state.Step
	hasScores := c.journal.dir.HasEpisodes(run.Before) || c.journal.dir.Has(run.PartialFile)
	changed = differences != nil && (step > 0 || hasScores)
	if changed {
		if c.stored == nil { // the first release recorded none
			differences = []string{run.Self}
		}
		c.changes = append(c.changes, run.Change{Step: step, Changed: differences})
		names := strings.Join(differences, ", ")
		notice := fmt.Sprintf("There has been a change of %s, so the held-out problems are scored again.", names)
		c.job.session.Show.Notice(notice)
		if err := c.forgetScores(); err != nil {
			return false, err
		}
	}
	c.stored, c.scoring = setup, scoring
	return changed, c.writeDescription()
}

// forgetScores comes before run.json names the new setup, so that a crash in between leaves no stale score under it.
func (c *setupCheck) forgetScores() error {
	_ = c.job.yardstick().Reward.Close() // its programs start again, from their files as they are now
	if err := os.RemoveAll(c.journal.dir.Path(run.PartialFile)); err != nil {
		return err
	}
	next := c.journal.state.WithoutFalls()
	if err := c.journal.dir.SetScoresAside(c.journal.keptResult(), next.Step); err != nil {
		return err
	}
	if next.Best != nil {
		next.Best = &run.Best{Step: next.Best.Step, Checkpoint: next.Best.Checkpoint}
	}
	return c.journal.commit(next)
}

const replayedEpisodes = 64

// rewardsDiffer reports whether a user's program now pays stored episodes differently.
// That shows a change which no digest can, as in a file that it opens or a package that it imports.
func (c *setupCheck) rewardsDiffer(ctx context.Context) bool {
	isBuiltIn := func(p reward.Part) bool { return !p.IsProgram() }
	programs := slices.DeleteFunc(c.job.yardstick().Reward, isBuiltIn)
	if len(programs) == 0 || c.job.Runner.Env != nil { // a stored episode has no world to look into
		return false
	}
	stored, _ := run.ReadLines[run.Record](c.journal.dir.Episodes(run.Before)) // without them nothing is stale
	stored = append(stored, c.journal.dir.PartialRecords()...)
	for _, record := range stored[:min(len(stored), replayedEpisodes)] {
		if record.Score == nil {
			continue
		}
		fresh, err := programs.Score(ctx, record.Problem, []reward.Attempt{record.Attempt})
		if err != nil {
			return ctx.Err() == nil
		}
		for name, paid := range fresh[0].Parts {
			if !grpo.Tied([]float64{paid, record.Parts[name]}) {
				return true
			}
		}
	}
	return false
}

func (c *setupCheck) writeDescription() error {
	description := c.job.describe(c.journal.dir, c.journal.clock.started)
	description.Setup, description.Changes, description.Scoring = c.stored, c.changes, c.scoring
	return c.journal.dir.WriteJSON(run.InfoFile, description)
}
