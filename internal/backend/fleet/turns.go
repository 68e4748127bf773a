package fleet

import (
	"context"
	"fmt"
	"sync"

	"github.com/rltool/rltool/internal/backend/worker"
)

// A card says who has a GPU that the learner and vLLM use by turns. It changes hands only when the other needs it,
// so the steps of SFT, between which nothing is sampled, move no weights.
type card struct {
	// Each request to vLLM holds the lock for reading, and the learner holds it for writing.
	sync.RWMutex
	vllmSleeps bool
}

// whileAsleep is the worker's way to make room. It waits for the requests under way, and holds new ones back.
func (f *Fleet) whileAsleep(ctx context.Context, work func() error) error {
	f.card.Lock()
	defer f.card.Unlock()
	if !f.card.vllmSleeps {
		// At level 1 the weights wait in the machine's own memory, and the cache is dropped.
		if err := f.replicas[0].client.Post(ctx, "/sleep?level=1", struct{}{}, nil); err != nil {
			return worker.Lost(fmt.Errorf("vllm did not give the card up: %w", err))
		}
		f.card.vllmSleeps = true
	}
	return work()
}

// whileAwake makes a request that needs a server's weights.
func (f *Fleet) whileAwake(ctx context.Context, request func() error) error {
	f.card.RLock()
	for f.card.vllmSleeps {
		f.card.RUnlock()
		if err := f.wake(ctx); err != nil {
			return err
		}
		f.card.RLock()
	}
	defer f.card.RUnlock()
	return request()
}

func (f *Fleet) wake(ctx context.Context) error {
	f.card.Lock()
	defer f.card.Unlock()
	if !f.card.vllmSleeps || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Other requests depend on this too, so it goes on even if this one is called off.
	if err := f.worker.LeaveCard(f.lifetime); err != nil {
		return err
	}
	f.card.vllmSleeps = false // a vLLM that does not wake is started again
	return f.replicas[0].client.Post(f.lifetime, "/wake_up", struct{}{}, nil)
}
