//go:build unix

package python

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// tether kills the leader's process group once this process ends, even by kill -9, or release is called.
// A shell within the group waits on a pipe that only this process holds open. The leader must not have been reaped.
func tether(leader *os.Process) (release func(), err error) {
	shell := exec.Command("/bin/sh", "-c", "read _; kill -s KILL 0")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Pid}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // the unreaped shell keeps the group's number from being reused
		_ = pipe.Close()
		_ = shell.Wait()
	}, nil
}
