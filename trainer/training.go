package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/view/report"
)

// A worker that is lost more often than this without finishing a step will not do better next time.
const mostRestartsInARow = 3

// A training is a job under way. It outlives any one worker.
type training struct {
	job      *Job
	journal  *journal
	console  *console
	reporter *report.Reporter
	setup    *setupCheck

	// begun is true once a worker has loaded and the plan has been shown.
	begun bool
	// recovered is true if the state was read from the folder, which may hold files from after it.
	recovered bool
}

func newTraining(job *Job) *training {
	t := &training{job: job, console: newConsole(job.session.Show, job.Notices)}
	t.journal = &journal{
		keeps:              job.options.SaveTotalLimit,
		state:              run.State{Status: run.Running},
		clock:              clock{started: time.Now()},
		overridesEarlyStop: job.extended,
		addProblem:         dataset.Recorder(job.Train),
	}
	t.setup = newSetupCheck(job, t.journal)
	return t
}

// Run trains. However it ends, the run directory holds what the finished steps learned, and can be resumed.
func (j *Job) Run(ctx context.Context) (Result, error) {
	defer j.close()
	t := newTraining(j)
	warnings, err := j.probe(ctx)
	if err != nil {
		return Result{}, usage.Errorf("%w", err)
	}
	for _, warning := range warnings {
		t.console.Printf("Warning: %s", warning)
	}
	if j.resumed != nil {
		return t.resume(ctx)
	}
	return t.start(ctx)
}

// start trains in a new folder.
func (t *training) start(ctx context.Context) (Result, error) {
	o := t.job.options
	madeFolders := run.AbsentFolders(cmp.Or(o.Out, run.Root))
	dir, err := run.Create(cmp.Or(o.Out, run.NewName(run.Root, strings.ReplaceAll(o.Algo, ",", "-"))))
	if err != nil {
		return Result{}, err
	}
	unlock, err := dir.Lock()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	t.journal.dir = dir
	if err := run.CheckFree(string(dir)); err != nil { // another process may have come and gone
		return Result{}, err
	}
	if err := t.setup.writeDescription(); err != nil {
		return Result{}, err
	}
	result, err := t.supervise(ctx)
	if t.begun {
		return result, t.finish(ctx, err)
	}
	// Nothing was run, so the same command must work once the cause is mended.
	unlock()
	err = errors.Join(err, dir.Abandon())
	if o.Out == "" {
		madeFolders = append([]string{string(dir)}, madeFolders...)
	}
	run.RemoveIfEmpty(madeFolders)
	return Result{}, err
}

// resume goes on in the folder of a stored run.
func (t *training) resume(ctx context.Context) (Result, error) {
	dir := t.job.resumed.Dir
	unlock, err := dir.Lock()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	t.journal.dir = dir
	if _, finished := dir.Finished(); finished && !t.job.extended {
		if result, err := t.job.resumed.Result(); err == nil {
			t.console.Printf("%s is finished, so nothing is run; a higher --steps would extend it.", dir)
			return result, nil
		}
	}
	if err := t.recover(); err != nil {
		return Result{}, err
	}
	result, err := t.supervise(ctx)
	if kept := t.journal.keptResult(); err != nil && kept != "" {
		t.console.Printf("No further step was taken, so %s is as it was.", dir)
		return Result{}, errors.Join(err, dir.RestoreResult(kept))
	}
	if t.begun {
		return result, t.finish(ctx, err)
	}
	return Result{}, err
}

// supervise trains, and after losing the worker starts again from what is on disk.
func (t *training) supervise(ctx context.Context) (result Result, err error) {
	dir := t.journal.dir
	log, err := os.OpenFile(dir.Path(run.LogFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return Result{}, err
	}
	defer log.Close()
	if t.reporter, err = report.Start(ctx, t.job.options.Report, dir, t.console.Display); err != nil {
		return Result{}, err
	}
	defer t.reporter.Close()
	if t.job.Began != nil {
		t.job.Began(string(dir))
	}
	for restarts := 0; ; restarts++ {
		firstStep := t.journal.state.Step
		err = t.withWorker(ctx, log, func(ctx context.Context, servers fleet.Config) (err error) {
			result, err = t.trainOnWorker(ctx, servers)
			return err
		})
		if t.journal.state.Step > firstStep {
			restarts = 0
		}
		if !errors.Is(err, worker.ErrLost) || restarts == mostRestartsInARow || ctx.Err() != nil {
			return result, err
		}
		cause, _, _ := strings.Cut(err.Error(), "; its last log lines")
		notice := fmt.Sprintf("%s; see %s. Starting again after step %d.", cause, log.Name(), t.journal.state.Step)
		t.console.Notice(notice)
		if err := t.recover(); err != nil {
			return Result{}, err
		}
	}
}

// trainOnWorker does all that is left of the run, with a worker that has just loaded.
func (t *training) trainOnWorker(ctx context.Context, servers fleet.Config) (Result, error) {
	if t.recovered { // only now, so that a resume that cannot start costs nothing
		if err := t.journal.rewind(); err != nil {
			return Result{}, err
		}
	}
	stages, err := t.openStages(ctx, servers)
	if err != nil {
		return Result{}, err
	}
	defer stages.policy.stopPool()
	if err := t.begin(ctx); err != nil {
		return Result{}, err
	}
	result, err := stages.trainAndScore(ctx)
	if err != nil {
		return Result{}, err
	}
	// A program that is started for each episode may have been edited since the first score.
	edited, err := t.setup.check(ctx, false)
	if edited && err == nil {
		result, err = stages.trainAndScore(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	return result, t.journal.dir.WriteJSON(run.ResultFile, result)
}

// begin shows and records what is about to run.
func (t *training) begin(ctx context.Context) error {
	job, journal := t.job, t.journal
	if !t.begun {
		t.begun = true
		t.console.showPlan(job, journal)
	}
	journal.state.Status = run.Running
	if !journal.dir.Has(run.SeenFile) {
		first := job.past.FirstSeen(job.session.Setting.Examples, job.SetAside)
		if err := run.WriteLines(journal.dir.Path(run.SeenFile), []run.Seen{first}); err != nil {
			return err
		}
	}
	t.setup.model = job.session.ModelSetup(ctx)
	if _, err := t.setup.check(ctx, job.resumed != nil); err != nil {
		return err
	}
	return journal.commit(journal.state)
}

// recover takes up the last state whose checkpoint is whole. It changes no file.
func (t *training) recover() error {
	state, notice, err := t.journal.dir.LastGood()
	if err != nil {
		return err
	}
	steps := t.job.options.Steps
	inLastStage := state.Stage == len(t.job.stages())-1
	if inLastStage && steps > 0 && steps < state.StepsInStage() {
		return usage.Errorf("--steps %d is fewer than the %d that the run has taken", steps, state.StepsInStage())
	}
	if notice != "" {
		t.console.Notice(notice)
	}
	t.recovered = true
	return t.journal.restore(state)
}

// finish records how the run ended.
func (t *training) finish(ctx context.Context, failure error) error {
	dir, state := t.journal.dir, t.journal.state
	switch {
	case failure == nil:
		state.Status = run.Done
	case ctx.Err() != nil:
		state.Status = run.Interrupted
	default:
		state.Status = run.Failed
		state.Failure = failure.Error()
	}
	if err := dir.Finish(state, t.journal.keeps); err != nil {
		failure = cmp.Or(failure, fmt.Errorf("saving the run: %w", err))
	} else if adapter, _, _ := dir.Adapter(); adapter != "" {
		session.RememberWeights(adapter, run.Ref{Dir: dir})
	}
	if errors.Is(failure, syscall.ENOSPC) {
		failure = fmt.Errorf("the disk is full; free some space, and resume: %w", failure)
	}
	if failure != nil && (state.Step > 0 || ctx.Err() != nil) {
		t.console.Printf("Everything up to step %d is saved. Continue with: rltool train --resume %s", state.Step, dir)
	}
	return failure
}
