package worker

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.ActAsWorker()
	goleak.VerifyTestMain(m)
}

func TestAHungWorkerEndsItsContextWithItsLog(t *testing.T) {
	config := Config{Model: "hangs", Python: os.Args[0], Heartbeat: 10 * time.Millisecond}
	w, ctx, err := Start(t.Context(), config, display.New(io.Discard), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Stop()
	err = w.Call(ctx, "/learner/update", nil, nil)
	if err == nil || !strings.Contains(err.Error(), "has not answered") ||
		!strings.Contains(context.Cause(ctx).Error(), "pid") {
		t.Errorf("got %v", err)
	}
}
