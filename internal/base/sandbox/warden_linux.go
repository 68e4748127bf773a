package sandbox

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A warden is a Python process that forks one confined process at a time. It owns a scratch folder, which it
// empties after each. When its socket closes, even by a kill -9 of rltool, it kills its child and removes the folder.
type warden struct {
	cmd     *exec.Cmd
	control *net.UnixConn
	scratch string
	log     strings.Builder
}

func newWarden(k *kernelEngine) (_ *warden, err error) {
	w := new(warden)
	if w.scratch, err = os.MkdirTemp("", "rltool-sandbox-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(w.scratch)
		}
	}()
	ruleset, err := newRuleset(k.landlockABI, k.python, w.scratch)
	if err != nil {
		return nil, err
	}
	defer ruleset.Close()
	var theirs *os.File
	if w.control, theirs, err = socketPair(); err != nil {
		return nil, err
	}
	defer theirs.Close()

	w.cmd = exec.Command(k.python.executable, pythonArguments...)
	w.cmd.Dir = w.scratch
	w.cmd.Env = append(environment(w.scratch), libraryPath()...)
	w.cmd.Stdin = loaderInput(slices.Concat(guestModules, []string{"kernel", "wakeup", "warden"}), map[string]any{
		"limits": k.limits, "filter": k.filter.program, "kinds": k.filter.kinds, "numbers": k.filter.numbers,
	})
	w.cmd.Stderr = &w.log
	w.cmd.ExtraFiles = []*os.File{theirs, ruleset}
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not keep it from clearing up
	if err := w.cmd.Start(); err != nil {
		_ = w.control.Close()
		return nil, err
	}
	return w, nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "control")
	defer file.Close()
	theirs = os.NewFile(uintptr(fds[1]), "control")
	conn, err := net.FileConn(file)
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// start has the warden fork a process. After an error, here or in stop, the warden is closed.
func (w *warden) start(stdio [3]*os.File) error {
	pipes := syscall.UnixRights(int(stdio[0].Fd()), int(stdio[1].Fd()), int(stdio[2].Fd()))
	if _, _, err := w.control.WriteMsgUnix([]byte("start"), pipes, nil); err != nil {
		return w.fail(err)
	}
	return nil
}

func (w *warden) stop() (timedOut bool, err error) {
	if _, err := w.control.Write([]byte("stop")); err != nil {
		return false, w.fail(err)
	}
	_ = w.control.SetReadDeadline(time.Now().Add(startTimeout)) // it fails only where reading does
	var report struct {
		TimedOut bool `json:"timed_out"`
	}
	if err := json.NewDecoder(w.control).Decode(&report); err != nil {
		return false, w.fail(err)
	}
	return report.TimedOut, nil
}

func (w *warden) fail(cause error) error {
	_ = w.cmd.Process.Kill() // the kernel then kills its child
	w.close()
	return fmt.Errorf("the sandbox's process ended (%w): %s", cause, lastLine(w.log.String()))
}

func (w *warden) close() {
	_ = w.control.Close()
	_ = w.cmd.Wait()
	_ = os.RemoveAll(w.scratch) // a warden that was killed has left it
}
