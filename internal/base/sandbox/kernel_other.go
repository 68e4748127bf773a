//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

func openKernel(context.Context, *Sandbox) (engine, error) {
	return nil, errors.New("this system is not Linux")
}
