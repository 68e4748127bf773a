package run_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, reason string) {
	t.Helper()
	if !usage.Is(err) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a usage error with %q", err, reason)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, run.WriteFile(path, []byte(content)))
}

func read(path string) string { return string(testkit.Must(os.ReadFile(path))) }

func entries(dir run.Dir, pattern string) string {
	return strings.Join(testkit.Must(fs.Glob(os.DirFS(string(dir)), pattern)), " ")
}

func stateAt(step int) run.State {
	return run.State{Status: run.Running, Step: step, PolicyVersion: step, Checkpoint: run.Checkpoint(step)}
}

// committed returns a run of some steps, each with a checkpoint. That of the step best, unless it is 0, is its best.
func committed(t *testing.T, steps, best int) run.Dir {
	dir := run.Dir(t.TempDir())
	for step := 1; step <= steps; step++ {
		state := stateAt(step)
		if best != 0 && step >= best {
			state.Best = &run.Best{Step: best, Checkpoint: run.Checkpoint(best)}
		}
		write(t, dir.Path(state.Checkpoint, "adapter_config.json"), "{}")
		write(t, dir.Path(state.Checkpoint, "adapter_model.safetensors"), fmt.Sprint("weights ", step))
		check(t, dir.Commit(state, 3))
	}
	return dir
}

func damage(t *testing.T, dir run.Dir, step int) {
	write(t, dir.Path(run.Checkpoint(step), "adapter_model.safetensors"), "weights ?")
}

func TestCommitKeepsTheLastThreeCheckpointsAndTheBest(t *testing.T) {
	dir := committed(t, 6, 2)
	kept := entries(run.Dir(dir.Path("checkpoints")), "*")
	equal(t, "checkpoints", kept, "step-000002 step-000004 step-000005 step-000006")
	equal(t, "the state's checkpoint", testkit.Must(dir.State()).Checkpoint, "checkpoints/step-000006")
}

func TestLastGoodGoesBackPastEachDamagedCheckpoint(t *testing.T) {
	dir := committed(t, 4, 0)
	for step := 4; step >= 2; step-- {
		state, notice, err := dir.LastGood()
		check(t, err)
		equal(t, "state", state, stateAt(step))
		equal(t, "has a notice", strings.Contains(notice, fmt.Sprint("goes back to step ", step)), step < 4)
		damage(t, dir, step)
	}
	_, _, err := dir.LastGood()
	refused(t, err, "no earlier checkpoint is whole")
}

func TestLastGoodOutlastsATornStateAndForgetsADamagedBest(t *testing.T) {
	dir := committed(t, 3, 1)
	write(t, dir.Path(run.StateFile), `{"sta`)
	damage(t, dir, 1)
	state, _, err := dir.LastGood()
	check(t, err)
	equal(t, "state", state, stateAt(3))
}

func TestRewindRemovesAllThatCameAfterAState(t *testing.T) {
	const whole = `{"step":1,"trained":null}` + "\n" + `{"step":2,"trained":null}` + "\n"
	for _, rest := range []string{`{"step":3,"tr`, `{"step":3}` + "\n" + `{"st`} {
		dir := committed(t, 3, 0)
		for _, name := range []string{"before", "after", "step-000002", "step-000003", "validation-000003"} {
			write(t, dir.Episodes(name), "")
		}
		write(t, dir.Path(run.ResultFile), "{}")
		write(t, dir.Path(run.MetricsFile), whole+rest)
		write(t, dir.Path(run.SeenFile), whole+rest)
		check(t, dir.Rewind(stateAt(2)))
		equal(t, "state", testkit.Must(dir.State()), stateAt(2))
		equal(t, "checkpoints", entries(dir, "checkpoints/*"), "checkpoints/step-000001 checkpoints/step-000002")
		equal(t, "episodes", entries(dir, "episodes/*"), "episodes/before.jsonl episodes/step-000002.jsonl")
		equal(t, "has a result", dir.Has(run.ResultFile), false)
		equal(t, "metrics", read(dir.Path(run.MetricsFile)), whole)
		equal(t, "seen", read(dir.Path(run.SeenFile)), whole)
	}
}

func TestAnOptionThatTheFirstReleaseLackedGetsItsDefault(t *testing.T) {
	dir := run.Dir(filepath.Join(testkit.Root(), "cmd", "rltool", "testdata", "format-1", "run"))
	o := testkit.Must(dir.Description()).Options
	equal(t, "tool timeout", o.ToolTimeout, time.Minute)
	equal(t, "agent timeout", o.AgentTimeout, 5*time.Minute)
	equal(t, "reading rules", o.ReadingRules, dataset.FirstRules)
	equal(t, "the stored rank", o.LoRARank, 2)
}

func TestAStateThatNamesACheckpointOutsideTheRunIsRefused(t *testing.T) {
	dir := run.Dir(t.TempDir())
	for _, state := range []string{
		`{"checkpoint": "../other"}`,
		`{"start": "/other"}`,
		`{"chosen": "checkpoints/../../other"}`,
		`{"best": {"checkpoint": ".."}}`,
	} {
		write(t, dir.Path(run.StateFile), state)
		_, err := dir.State()
		refused(t, err, "outside the run")
	}
}

func TestALockKeepsOthersOutUntilItIsReleased(t *testing.T) {
	dir := run.Dir(t.TempDir())
	unlock := testkit.Must(dir.Lock())
	_, err := dir.Lock()
	refused(t, err, "another rltool is writing")
	equal(t, "status while locked", dir.Status(stateAt(1)), run.Running)
	unlock()
	equal(t, "status afterwards", dir.Status(stateAt(1)), run.Interrupted)
	testkit.Must(dir.Lock())()
}
