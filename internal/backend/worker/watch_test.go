package worker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout/server"
)

// A livingProcess never exits.
type livingProcess struct{ process }

func (livingProcess) Exited() <-chan struct{}   { return nil }
func (livingProcess) Failure(what string) error { return errors.New(what) }

func TestAStallIsFoundThoughSomeChecksAreMissed(t *testing.T) {
	var checks atomic.Int64
	stalled := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		if checks.Add(1)%4 == 0 {
			http.Error(out, "no answer", http.StatusBadRequest)
			return
		}
		fmt.Fprint(out, `{"busy": true, "beats": 7}`)
	}))
	defer stalled.Close()
	w := &Worker{process: livingProcess{}, client: testkit.Must(server.New(server.Config{URL: stalled.URL}))}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	ctx, w.cancel = context.WithCancelCause(ctx)
	w.watch(ctx, 20*time.Millisecond, 200*time.Millisecond)
	if err := context.Cause(ctx); !strings.Contains(err.Error(), "no progress") {
		t.Errorf("got %v", err)
	}
}
