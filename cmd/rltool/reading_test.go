//go:build unix

package main

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// In these tests the input never ends, so a command that overlooks the signal never exits.

func interruptAndWait(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code != exitInterrupted {
		t.Errorf("%v exited with %d", cmd.Args[1:], code)
	}
}

func TestASignalIsHonouredWhileDataIsRead(t *testing.T) {
	for line, start := range map[string]string{
		"train --data in/train.txt": `{"question": "Q", "answer": 7}` + "\n",
		"eval --data in/train.txt":  "question,answer\nQ,7\n",
		"data build --data in":      "",
		"data show in/train.txt":    "[",
		"grade in/train.txt":        `{"output": "7", "gold": 7}` + "\n",
	} {
		withScriptedWorker(t)
		if err := cmp.Or(os.Mkdir("in", 0o755), syscall.Mkfifo("in/train.txt", 0o644)); err != nil {
			t.Fatal(err)
		}
		cmd, _ := launch(t, line)
		pipe := testkit.Must(os.OpenFile("in/train.txt", os.O_WRONLY, 0)) // which waits for the command to open it
		testkit.Must(pipe.WriteString(start))
		interruptAndWait(t, cmd)
		_ = pipe.Close()
	}
}

func TestASignalIsHonouredWhileGradeWaitsForInput(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testkit.Must(os.Executable()), "grade", "-")
	cmd.Env = append(os.Environ(), "ACT_AS_RLTOOL=1")
	stdin := testkit.Must(cmd.StdinPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// This is more than a pipe holds, so the command is reading by the time that it is written.
	testkit.Must(io.WriteString(stdin, strings.Repeat("\n", 1<<20)))
	interruptAndWait(t, cmd)
}
