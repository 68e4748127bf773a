// Package interrupt lets a caller leave work that cannot watch a context, such as opening a pipe.
package interrupt

import "context"

// Wait returns what work returns, or else the context's cause as soon as that ends.
// The work is then left to end by itself, so it must change nothing that the caller goes on to use.
func Wait[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil { // or else the work may have taken the interruption for the end of its input
			return result, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}
