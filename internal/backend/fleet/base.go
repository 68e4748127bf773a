package fleet

import (
	"context"
	"errors"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// ErrNoBase is the error of a server that cannot sample the base model beside the policy.
var ErrNoBase = errors.New("llama-server holds only the policy's versions, and not the base model beside them")

// SampleBase draws a turn from the base model, without any adapter, so it is the same at every step of a run.
func (f *Fleet) SampleBase(ctx context.Context, call rollout.Call) (rollout.Turn, error) {
	if err := f.CheckBase(); err != nil {
		return rollout.Turn{}, err
	}
	return f.sample(ctx, call, (*deployment).withoutAdapter)
}

// CheckBase returns [ErrNoBase] unless all the replicas can sample the base model.
func (f *Fleet) CheckBase() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range f.current.deployments {
		if d.dialect == server.Llama {
			return ErrNoBase
		}
	}
	return nil
}

func (d *deployment) withAdapter() server.TokenPolicy { return d.policy }

func (d *deployment) withoutAdapter() server.TokenPolicy {
	policy := d.basePolicy
	if !d.builtIn() {
		policy.Model = d.baseName
	}
	return policy
}
