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
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/internal/view/report"
)

// A worker that is lost more often than this without finishing a step will not do better next time.
const mostRestartsInARow = 3

func (j *Job) newLoop() *loop {
	l := &loop{Job: j, show: display.New(j.progress), told: map[string]bool{}, clock: clock{started: time.Now()}}
	if l.state.Status = run.Running; j.resumed != nil {
		l.revision, l.pardoned = j.resumed.ModelRevision, j.extended
		l.setup, l.changes = j.resumed.Setup, j.resumed.Changes
	}
	l.record = dataset.Recorder(j.Train)
	l.problems = digest.New(context.Background(), j.HeldOut, j.Validation).String()
	for _, notice := range j.Notices {
		l.show.Notice(notice)
	}
	return l
}

// Run trains. However it ends, the run directory holds what the finished steps learned, and can be resumed.
func (j *Job) Run(ctx context.Context) (result Result, err error) {
	l := j.newLoop()
	defer l.show.Clear()
	defer j.close()
	warnings, err := j.probe(ctx)
	if err != nil {
		return Result{}, usage.Errorf("%w", err)
	}
	for _, warning := range warnings {
		l.show.Printf("Warning: %s", warning)
	}
	made := run.AbsentFolders(cmp.Or(l.options.Out, run.Root))
	unlock, err := l.open()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	if _, finished := l.dir.Finished(); finished && !l.extended {
		if result, err = l.resumed.Result(); err == nil {
			l.show.Printf("%s is finished, so nothing is run; a higher --steps would extend it.", l.dir)
			return result, nil
		}
	}
	if l.resumed != nil {
		if err := l.recover(); err != nil {
			return Result{}, err
		}
	}
	result, err = l.supervise(ctx)
	switch {
	case err != nil && l.extending.folder != "" && l.state.Step == l.extending.step:
		l.show.Printf("No further step was taken, so %s is as it was.", l.dir)
		return Result{}, errors.Join(err, l.dir.RestoreResult(l.extending.folder))
	case err == nil || l.told["plan"]:
		return result, l.finish(ctx, err)
	case l.resumed == nil:
		// Nothing was run, so the same command must work once the cause is mended.
		unlock()
		err = errors.Join(err, l.dir.Abandon())
		if l.options.Out == "" {
			made = append([]string{string(l.dir)}, made...)
		}
		run.RemoveIfEmpty(made)
	}
	return Result{}, err
}

// open claims the run's folder.
func (l *loop) open() (unlock func(), err error) {
	if l.dir = run.Dir(l.options.Out); l.resumed == nil {
		name := run.NewName(run.Root, strings.ReplaceAll(l.options.Algo, ",", "-"))
		if l.dir, err = run.Create(cmp.Or(l.options.Out, name)); err != nil {
			return nil, err
		}
	}
	if unlock, err = l.dir.Lock(); err != nil || l.resumed != nil {
		return unlock, err
	}
	if err = run.CheckFree(string(l.dir)); err == nil { // another process may have come and gone
		err = l.dir.WriteJSON(run.InfoFile, l.description())
	}
	if err != nil {
		unlock()
	}
	return unlock, err
}

// supervise trains, and after losing the worker starts again from what is on disk.
func (l *loop) supervise(ctx context.Context) (result Result, err error) {
	log, err := os.OpenFile(l.dir.Path(run.LogFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return Result{}, err
	}
	defer log.Close()
	if l.reporter, err = report.Start(ctx, l.options.Report, l.dir, l.show); err != nil {
		return Result{}, err
	}
	defer l.reporter.Close()
	for restarts := 0; ; restarts++ {
		from := l.state.Step
		err = l.withWorker(ctx, log, func(ctx context.Context) (err error) {
			if err = l.rewind(); err != nil {
				return err
			}
			if err = l.begin(ctx); err != nil {
				return err
			}
			if err = l.describe(ctx); err == nil {
				result, err = l.train(ctx)
			}
			return err
		})
		if l.state.Step > from {
			restarts = 0
		}
		if !errors.Is(err, worker.ErrLost) || restarts == mostRestartsInARow || ctx.Err() != nil {
			return result, err
		}
		cause, _, _ := strings.Cut(err.Error(), "; its last log lines")
		l.show.Notice(fmt.Sprintf("%s; see %s. Starting again after step %d.", cause, log.Name(), l.state.Step))
		if err := l.recover(); err != nil {
			return Result{}, err
		}
	}
}

func (l *loop) finish(ctx context.Context, failure error) error {
	switch {
	case failure == nil:
		l.state.Status = run.Done
	case ctx.Err() != nil:
		l.state.Status = run.Interrupted
	default:
		l.state.Status = run.Failed
	}
	if err := l.dir.Finish(l.state); err != nil {
		failure = cmp.Or(failure, fmt.Errorf("saving the run: %w", err))
	} else if adapter, _, _ := l.dir.Adapter(); adapter != "" {
		RememberWeights(adapter, l.dir)
	}
	if errors.Is(failure, syscall.ENOSPC) {
		failure = fmt.Errorf("the disk is full; free some space, and resume: %w", failure)
	}
	if failure != nil && (l.state.Step > 0 || ctx.Err() != nil) {
		l.show.Printf("Everything up to step %d is saved. Continue with: rltool train --resume %s", l.state.Step, l.dir)
	}
	return failure
}
