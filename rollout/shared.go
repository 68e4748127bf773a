package rollout

import (
	"context"
	"sync"
)

type sharedKey struct{}

// withShared gives a group's episodes a place for what they have in common.
func withShared(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharedKey{}, &sync.Map{})
}

// OncePerGroup computes a value once for all the episodes of a pool's group that ask for it under the same key,
// such as the ids of their common prompt. They must not change it. An error is not shared: each then tries for itself.
func OncePerGroup[T any](ctx context.Context, key string, compute func() (T, error)) (T, error) {
	shared, inGroup := ctx.Value(sharedKey{}).(*sync.Map)
	if !inGroup {
		return compute()
	}
	once, isAnothers := shared.LoadOrStore(key, sync.OnceValues(compute))
	value, err := once.(func() (T, error))()
	if err != nil && isAnothers {
		return compute()
	}
	return value, err
}
