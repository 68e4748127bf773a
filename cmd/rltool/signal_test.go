//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestCtrlCSavesWhatWasLearnedAndLeavesNoProcess(t *testing.T) {
	withScriptedWorker(t)
	cmd := exec.Command(testkit.Must(os.Executable()), strings.Fields("train --model stalls --data sevens.jsonl --out r")...)
	cmd.Env = append(os.Environ(), "ACT_AS_RLTOOL=1")
	stderr := bufio.NewReader(testkit.Must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for !strings.Contains(testkit.Must(stderr.ReadString('\n')), "1/32") {
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	contains(t, string(testkit.Must(io.ReadAll(stderr))), "up to step 1 is saved", "interrupted")
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Errorf("ended with %v", cmd.ProcessState)
	}
	has(t, decode(t, read("r/state.json")), map[string]any{"status": "interrupted", "step": 1})
	contains(t, read("r/adapter/adapter_config.json"), "lora_rank")

	var worker int
	testkit.Must(fmt.Sscanf(read("r/worker.log"), "pid %d", &worker))
	if syscall.Kill(worker, 0) == nil {
		t.Error("the worker is still alive")
	}
}
