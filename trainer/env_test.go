package trainer

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
)

// A sevenWorld pays the reply 7. It has no state, so it is its own environment.
type sevenWorld struct{}

func (w sevenWorld) Reset(context.Context, dataset.Problem, uint64) (rollout.World, error) {
	return w, nil
}

func (sevenWorld) Prompt() []rollout.Message { return rollout.Opening(dataset.Problem{}, "Say it.") }
func (sevenWorld) Tools() []rollout.Tool     { return nil }
func (sevenWorld) Close() error              { return nil }

func (sevenWorld) Step(_ context.Context, reply rollout.Message) (rollout.Outcome, error) {
	if reply.Content == "#### 7" {
		return rollout.Outcome{Reward: 1, Done: true}, nil
	}
	return rollout.Outcome{Done: true}, nil
}

func TestAGoEnvironmentTrainsWithNoDataAndTheDefaultReward(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	o := Defaults()
	o.Model, o.Python, o.Out = "learns", testkit.Must(os.Executable()), filepath.Join(t.TempDir(), "run")
	o.Steps, o.EvalLimit = 2, 40
	job := testkit.Must(PrepareIn(t.Context(), sevenWorld{}, o, io.Discard))
	result := testkit.Must(job.Run(t.Context()))
	if result.N != 40 || result.After != 1 || result.PValue > 0.01 || result.LooksGamed() {
		t.Errorf("got %+v", result)
	}
}
