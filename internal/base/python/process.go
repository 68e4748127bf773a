package python

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

// allocator holds the settings of glibc's malloc for every Python child.
var allocator = []string{
	// glibc would return each large tensor's memory to the kernel, and the page faults of
	// getting it back cost a third of an update.
	"glibc.malloc.mmap_max=0",
	"glibc.malloc.trim_threshold=4294967296",
	"glibc.malloc.arena_max=1",
	"glibc.malloc.hugetlb=1",
	// Aligning a tensor leaves a scrap beside it. Scraps that are cached keep freed tensors from joining up.
	"glibc.malloc.tcache_count=0",
	"glibc.malloc.mxfast=0",
}

// Module returns the command that runs a module of the embedded package, with only the secrets that a download needs.
func Module(ctx context.Context, interpreter, module string, args ...string) (*exec.Cmd, error) {
	return ModuleWith(ctx, secret.ForDownloads, interpreter, module, args...)
}

// ModuleWith is Module for one that is to have other secrets, or none.
func ModuleWith(
	ctx context.Context, secrets secret.Filter, interpreter, module string, args ...string,
) (*exec.Cmd, error) {
	// -P keeps the user's folder off the import path, where a random.py would shadow the library's.
	return command(ctx, secrets, interpreter, append([]string{"-P", "-m", module}, args...))
}

// command returns one for an interpreter that can import the embedded package.
func command(ctx context.Context, secrets secret.Filter, interpreter string, args []string) (*exec.Cmd, error) {
	dir, err := unpack(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(interpreter, args...)
	defaults := []string{"HF_HUB_DISABLE_TELEMETRY=1", "GLIBC_TUNABLES=" + strings.Join(allocator, ":")}
	cmd.Env = append(defaults, secrets.Environ()...)
	if own := os.Getenv("PYTHONPATH"); own != "" {
		dir += string(filepath.ListSeparator) + own
	}
	// Where bytecode may not be kept, every start compiles the libraries again.
	cmd.Env = append(cmd.Env, "PYTHONDONTWRITEBYTECODE=", "PYTHONUTF8=1", "PYTHONUNBUFFERED=1", "PYTHONPATH="+dir)
	return cmd, nil
}

// A Process is a child that speaks JSON lines on its standard input and output, and logs to standard error.
type Process struct {
	name    string
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	lines   chan []byte
	log     tail
	exited  chan struct{}
	release func()
}

// Start runs cmd in a process group of its own, so that Ctrl-C reaches only its owner.
// Errors call it by name, and its log is copied to log.
func Start(name string, cmd *exec.Cmd, log io.Writer) (*Process, error) {
	return start(name, cmd, log, false)
}

// StartServer is Start for a child whose standard output is a log too.
func StartServer(name string, cmd *exec.Cmd, log io.Writer) (*Process, error) {
	return start(name, cmd, log, true)
}

func start(name string, cmd *exec.Cmd, log io.Writer, onlyLogs bool) (*Process, error) {
	p := &Process{name: name, cmd: cmd, lines: make(chan []byte), exited: make(chan struct{})}
	stdout, childStdout := io.Pipe()
	cmd.Stdout = childStdout
	cmd.Stderr = io.MultiWriter(&p.log, lossy{log})
	if onlyLogs {
		cmd.Stdout = cmd.Stderr
	}
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes open
	var err error
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if p.release, err = startTethered(cmd); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait() // Failure reports the state
		_ = childStdout.Close()
		close(p.exited)
	}()
	go func() {
		defer close(p.lines)
		for reader := bufio.NewReader(stdout); ; {
			line, err := reader.ReadBytes('\n')
			if err != nil {
				return
			}
			p.lines <- line
		}
	}()
	return p, nil
}

// startTethered starts cmd in a process group that does not outlive this process.
func startTethered(cmd *exec.Cmd) (release func(), err error) {
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if release, err = tether(cmd.Process); err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return release, nil
}

// A lossy log keeps a full disk from blocking the child that writes to it.
type lossy struct{ log io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.log.Write(p)
	return len(p), nil
}

// Send writes one line. A child that has ended is reported by Receive.
func (p *Process) Send(message any) error {
	line, err := json.Marshal(message)
	if err == nil {
		go func() { _, _ = p.stdin.Write(append(line, '\n')) }() // a child that does not read must not block us
	}
	return err
}

// Receive reads one line into message.
func (p *Process) Receive(ctx context.Context, message any) error {
	select {
	case line, open := <-p.lines:
		if !open {
			<-p.exited
			return p.Ended()
		}
		if err := json.Unmarshal(line, message); err != nil {
			return p.Failure(fmt.Sprintf("wrote %.200q, which is not the JSON expected (%v)", line, err))
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Exited is closed once the child has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Ended describes how an exited child ended.
func (p *Process) Ended() error {
	if strings.Contains(p.log.String(), "Unknown option: -P") {
		return usage.Errorf("%s is older than Python 3.11; unset RLTOOL_PYTHON and leave --python out, "+
			"and rltool builds its own environment", p.cmd.Path)
	}
	state := p.cmd.ProcessState.String()
	if state == "signal: killed" {
		state += ", which often means that memory ran out"
	}
	return p.Failure("ended (" + state + ")")
}

// Remember adds a line to the end of the log.
func (p *Process) Remember(line []byte) { _, _ = p.log.Write(line) }

// Log returns the end of the child's log.
func (p *Process) Log() string { return p.log.whole() }

// Failure says what the child did, and quotes its log.
func (p *Process) Failure(what string) error {
	return errors.New(p.name + " " + what + "; its last log lines:\n" + p.log.String())
}

// Stop ends the child and its process group, and waits for it.
func (p *Process) Stop() {
	_ = p.stdin.Close()
	p.release()
	for range p.lines { // unblocks the reader
	}
	<-p.exited
}
