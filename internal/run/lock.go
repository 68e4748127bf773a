package run

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/rltool/rltool/internal/base/usage"
)

const lockFile = ".lock"

// Lock claims the folder for this process. The system releases it however the process ends.
func (d Dir) Lock() (unlock func(), err error) {
	lock := flock.New(d.Path(lockFile))
	// InUse holds the lock for an instant, so it is worth a short wait.
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	locked, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	if err != nil && ctx.Err() == nil {
		return nil, usage.Errorf("%s must be a folder that can be written: %w", d, err)
	}
	if !locked {
		return nil, usage.Errorf("another rltool is writing to %s; wait for it, or stop it", d)
	}
	return func() { _ = lock.Close() }, nil
}

// InUse says whether a process holds the folder.
func (d Dir) InUse() bool {
	lock := flock.New(d.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Status returns the run's status. A killed run's state still says Running, so the lock decides.
func (d Dir) Status(state State) string {
	if state.Status == Running && !d.InUse() {
		return Interrupted
	}
	return state.Status
}
