package python

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// Words splits a user's command line as a shell would, though no shell runs it, and checks that its program exists.
func Words(line string) ([]string, error) {
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return nil, fmt.Errorf("%q is no command line, such as \"python3 mine.py\"", line)
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		return nil, fmt.Errorf("%w; a program in this folder is named ./NAME, and must be executable", err)
	}
	return words, nil
}

// Split is Words without its checks. A line that cannot be split is one word.
func Split(line string) []string {
	words, err := shellquote.Split(line)
	if err != nil || len(words) == 0 {
		return []string{line}
	}
	return words
}

const maxOutputBytes = 1 << 20

// Run gives a child its input, and returns its output once it has ended well.
// Nothing of its process group outlives the call.
func Run(ctx context.Context, name string, cmd *exec.Cmd, input string) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &Process{name: name, cmd: cmd}
	out := &limitedBuffer{overflow: cancel}
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = io.MultiWriter(out, &p.log)
	cmd.Stderr = &p.log
	cmd.WaitDelay = time.Second
	release, err := startTethered(cmd)
	if err != nil {
		return "", fmt.Errorf("starting %s: %w", name, err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the state is read below
		close(ended)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	release()
	<-ended
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%w; %w", context.Cause(ctx), p.Failure("was stopped"))
	case !cmd.ProcessState.Success():
		return "", p.Ended()
	}
	return strings.ToValidUTF8(out.text.String(), "\uFFFD"), nil
}

// A limitedBuffer drops what would take it over maxOutputBytes, and calls overflow.
type limitedBuffer struct {
	text     bytes.Buffer
	overflow context.CancelCauseFunc
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutputBytes {
		b.overflow(errors.New("its output is over 1 MB"))
		return len(p), nil
	}
	return b.text.Write(p)
}

// Lines yields the child's lines, for an owner that reads them itself. It is closed when the child's output is.
func (p *Process) Lines() <-chan []byte { return p.lines }

// Input is the child's standard input.
func (p *Process) Input() io.WriteCloser { return p.stdin }
