//go:build unix

package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/rltool/rltool/internal/testkit"
)

var (
	kills     = flag.Int("kills", 16, "kills with the scripted worker")
	realKills = flag.Int("real-kills", 2, "kills with the real worker")
)

// launch runs a command line in a process of its own, and returns its progress.
func launch(t *testing.T, line string) (*exec.Cmd, *bufio.Reader) {
	cmd := exec.CommandContext(t.Context(), testkit.Must(os.Executable()), strings.Fields(line)...)
	cmd.Env = append(os.Environ(), "ACT_AS_RLTOOL=1")
	stderr := bufio.NewReader(testkit.Must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, stderr
}

func alive(pid int32) bool {
	status, err := (&process.Process{Pid: pid}).Status()
	return err == nil && !slices.Contains(status, process.Zombie)
}

func TestASignalLeavesAResumableRunAndNoProcess(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		withScriptedWorker(t)
		cmd, stderr := launch(t, "train --model stalls --data sevens.jsonl --steps 2 --out r")
		for !strings.Contains(testkit.Must(stderr.ReadString('\n')), "1/2") {
		}
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		said := string(testkit.Must(io.ReadAll(stderr)))
		if _ = cmd.Wait(); signal != syscall.SIGKILL {
			contains(t, said+cmd.ProcessState.String(), "up to step 1 is saved", "--resume r", "exit status 130")
			has(t, decode(t, read("r/state.json")), map[string]any{"status": "interrupted", "step": 1})
			contains(t, read("r/adapter/adapter_config.json"), "lora_rank")
		}
		children := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(read("r/worker.log"), -1)
		for _, child := range children {
			pid := int32(testkit.Must(strconv.Atoi(child[1])))
			for deadline := time.Now().Add(5 * time.Second); alive(pid); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("%v left a process alive", signal)
				}
			}
		}
		has(t, decode(t, rltool(t, 0, "train --resume r --json").stdout), map[string]any{"steps": 2})
		if len(children) != 2 {
			t.Errorf("the worker and its child are %v", children)
		}
	}
}

func killWorkerOf(cmd *exec.Cmd) (killed bool) {
	children, _ := (&process.Process{Pid: int32(cmd.Process.Pid)}).Children()
	for _, child := range children {
		if line, _ := child.Cmdline(); strings.Contains(line, "rltool_worker") {
			killed = child.Kill() == nil
		}
	}
	return killed
}

// trainUnderFire takes the run in r to its end. Up to three times it kills rltool or the worker, some
// lines of progress and a part of a pause after it starts. It returns the kills that hit.
func trainUnderFire(t *testing.T, rng *rand.Rand, line string, most, lines int, pause time.Duration) (hits int) {
	for {
		if _, err := os.Stat("r/run.json"); err == nil {
			line = "train --resume r"
		}
		cmd, stderr := launch(t, line)
		if hits < min(3, most) {
			for range rng.IntN(lines >> hits) {
				_, _ = stderr.ReadString('\n')
			}
			time.Sleep(time.Duration(rng.Float64() * float64(pause)))
			if rng.IntN(3) > 0 {
				_ = cmd.Process.Kill()
			} else if killWorkerOf(cmd) {
				hits++
			}
		}
		said, _ := io.ReadAll(stderr)
		if _ = cmd.Wait(); cmd.ProcessState.Success() {
			return hits
		}
		if hits++; cmd.ProcessState.Exited() {
			t.Fatalf("rltool %s failed:\n%s", line, said)
		}
	}
}

func TestARunThatIsKilledEndsAsAnUnbrokenOne(t *testing.T) {
	variants := []string{
		"sft,grpo --sft-steps 3 --kl 0.1", "grpo --model peaks", "dapo --curriculum --decay cosine", "dpo --init start",
		"rft", "sft", "gspo", "rloo", "cispo", "dr-grpo",
	}
	withScriptedWorker(t)
	writeSevens(t, 250)
	rltool(t, 0, guessing+"--steps 1 --out start")
	rng, wanted := rand.New(rand.NewPCG(1, 1)), map[string]map[string]string{}
	for n, hits := 0, 0; hits < *kills; n++ {
		variant := variants[n%len(variants)]
		line := "train --model guesses --data sevens.jsonl --steps 7 --validate-every 2 --out r --algo " + variant
		if wanted[line] == nil {
			wanted[line] = unbroken(t, line)
		}
		hits += trainUnderFire(t, rng, line, *kills-hits, 20, 30*time.Millisecond)
		t.Log(hits, "kills; the last run was", line)
		sameFiles(t, filesOf(t, "r"), wanted[line])
		_ = os.RemoveAll("r")
	}
}

func TestARealRunThatIsKilledEndsAsAnUnbrokenOne(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	const train = "train --model ./tiny --data sevens.jsonl --algo sft,grpo --sft-steps 3 --sft-lr 0.003 " +
		"--steps 9 --lr 0.003 --kl 0.1 --max-tokens 8 --precision fp32 --out "
	rltool(t, 0, train+"whole")
	rng := rand.New(rand.NewPCG(2, 2))
	for hits := 0; hits < *realKills; {
		hits += trainUnderFire(t, rng, train+"r", *realKills-hits, 20, 200*time.Millisecond)
		got, want := metricsOf(t, "r"), metricsOf(t, "whole")
		for i := range want {
			has(t, got[i], map[string]any{"step": i + 1, "reward": want[i]["reward"], "tokens": want[i]["tokens"]})
		}
		var apart float64
		testkit.Must(fmt.Sscan(runPython(t, "-c", `
from safetensors.numpy import load_file
a, b = (load_file(run + "/adapter/adapter_model.safetensors") for run in ("r", "whole"))
print(max(abs(a[name] - b[name]).max() for name in b))`), &apart))
		if t.Logf("%d kills; a weight differs by at most %g", hits, apart); apart > 1e-4 || len(got) != len(want) {
			t.Errorf("the adapters differ, or the steps: %d", len(got))
		}
		_ = os.RemoveAll("r")
	}
}
