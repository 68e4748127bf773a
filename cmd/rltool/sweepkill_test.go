//go:build linux

package main

import (
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/rltool/rltool/internal/testkit"
)

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// nothingRunsHere reports whether this is the only process in the test's own folder.
func nothingRunsHere() bool {
	here := testkit.Must(os.Getwd())
	return !slices.ContainsFunc(testkit.Must(process.Processes()), func(p *process.Process) bool {
		folder, _ := p.Cwd()
		return folder == here && int(p.Pid) != os.Getpid() && alive(p.Pid)
	})
}

func TestASignalEndsASweepAndAllItsProcesses(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		withSweepData(t)
		cmd, stderr := launch(t, smallSweep+"--vary model=learns --vary model=stalls --seeds 1 --steps 2")
		const stalled = "s/2-model-stalls/seed-0"
		await(t, "the second run has taken a step", func() bool {
			state, _ := os.ReadFile(stalled + "/state.json")
			return strings.Contains(string(state), `"step": 1`)
		})
		finished := testkit.Must(os.Stat("s/1-model-learns/seed-0/state.json"))
		contains(t, rltool(t, exitUsage, "sweep --resume s").stderr, "another rltool")
		_ = cmd.Process.Signal(signal)
		said := string(testkit.Must(io.ReadAll(stderr)))
		if _ = cmd.Wait(); signal == syscall.SIGINT {
			contains(t, said+cmd.ProcessState.String(), "sweep --resume s", "exit status 130")
			contains(t, read(stalled+"/state.json"), "interrupted")
		}
		await(t, "no process is left", nothingRunsHere)
		if shown := rltool(t, 0, "compare s").stdout; strings.Contains(shown, "held-out") {
			t.Errorf("an unfinished sweep shows a held-out score:\n%s", shown)
		}
		contains(t, rltool(t, 0, "sweep --resume s").stdout, "chooses model=learns")
		contains(t, read(stalled+".log"), "Resuming after step 1")
		if !os.SameFile(finished, testkit.Must(os.Stat("s/1-model-learns/seed-0/state.json"))) {
			t.Error("the finished run was written again")
		}
	}
}

func TestASweepThatIsKilledEndsAsAnUnbrokenOne(t *testing.T) {
	withSweepData(t)
	const line = smallSweep + "--model guesses --vary gen=3,4 --seeds 2 --steps 2"
	start := time.Now()
	table := rltool(t, 0, line).stdout
	whole := time.Since(start)
	withoutLogs := func() map[string]string {
		defer os.RemoveAll("s")
		files := filesOf(t, "s")
		maps.DeleteFunc(files, func(name, _ string) bool { return filepath.Ext(name) == ".log" })
		return files
	}
	want := withoutLogs()
	rng := rand.New(rand.NewPCG(3, 3))
	for hits := 0; hits < *kills/4; {
		for range 4 {
			cmd, _ := launch(t, line)
			time.Sleep(time.Duration(rng.Float64() * float64(whole) / 3))
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
			await(t, "no process is left", nothingRunsHere)
			hits++
		}
		if got := rltool(t, 0, line).stdout; got != table {
			t.Errorf("the table is\n%s\nand was\n%s", got, table)
		}
		sameFiles(t, withoutLogs(), want)
	}
}

func TestEachCardTakesOneRunOfASweepAtATime(t *testing.T) {
	withSweepData(t)
	withNvidiaSmi(t, "0\n1")
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	_ = os.Unsetenv("CUDA_VISIBLE_DEVICES")
	// This stands for Python. It notes its card, and waits until a second run has done so too.
	writeProgram(t, "python", `echo "card $CUDA_VISIBLE_DEVICES" >> cards
for _ in $(seq 1000); do [ "$(wc -l < cards)" -gt 1 ] && exec `+os.Getenv("RLTOOL_PYTHON")+` "$@"; sleep 0.02; done`)
	const line = "sweep --data sevens.jsonl --model guesses --steps 1 --server builtin --python ./python --seeds 2 "
	cardsOf := func(flags string) string {
		write(t, "cards", "")
		if flags != "" {
			write(t, "cards", "\n")
		}
		rltool(t, 0, line+flags)
		return strings.Join(slices.Sorted(slices.Values(strings.Fields(read("cards")))), " ")
	}
	contains(t, cardsOf(""), "0 1 card card")
	if got := cardsOf("--device cpu"); got != "card card" {
		t.Errorf("runs on the CPU had %s", got)
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "5,3")
	contains(t, cardsOf(""), "3 5 card card")
}
