package python

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// tether relies on the child to exit when its standard input closes.
func tether(leader *os.Process) (release func(), err error) {
	return func() { _ = leader.Kill() }, nil
}
