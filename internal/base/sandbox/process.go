package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// Of what a program prints, keptOutputBytes are kept. It is stopped at maxOutputBytes.
	keptOutputBytes = 4000
	maxOutputBytes  = 8 << 20
	// maxMessageBytes bounds a value that passes between the tests and the solution.
	maxMessageBytes = 16 << 20
	// startTimeout is for a Python or a container runtime that hangs.
	startTimeout = 2 * time.Minute
)

// A process is one confined Python, which exchanges lines of JSON with rltool.
type process struct {
	input    *os.File
	messages *bufio.Scanner
	// stop ends it. It may be called again, and the fields below may be read after it.
	stop stopFunc

	output  strings.Builder
	printed int64
}

// startProcess returns once the process is confined and has been sent its job.
// An error until then is the sandbox's, since none of the model's code has run.
func startProcess(ctx context.Context, e engine, job any) (*process, error) {
	ours, theirs, err := newPipes()
	if err != nil {
		return nil, err
	}
	stop, err := e.start(theirs, ours[0])
	closeAll(theirs)
	if err != nil {
		closeAll(ours)
		return nil, fmt.Errorf("the sandbox did not start: %w", err)
	}
	p := &process{input: ours[0], messages: bufio.NewScanner(ours[1])}
	p.messages.Buffer(nil, maxMessageBytes)
	stop = sync.OnceValues(stop)
	kill := func() { _, _ = stop() } // p.stop gives the result
	forget := context.AfterFunc(ctx, kill)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		if p.readOutput(ours[2]); p.printed > maxOutputBytes {
			kill()
		}
	}()
	p.stop = sync.OnceValues(func() (bool, error) {
		forget()
		timedOut, err := stop()
		<-drained
		closeAll(ours)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		return timedOut, err
	})

	hung := time.AfterFunc(startTimeout, kill)
	greeting := p.receive()
	hung.Stop()
	if string(greeting) != `"ready"` {
		_, err := p.stop()
		return nil, errors.Join(err, fmt.Errorf("the sandbox did not start: %s", lastLine(p.output.String())))
	}
	line, _ := json.Marshal(job) // it is made of text
	p.send(line)
	return p, nil
}

// newPipes returns the two ends of a standard input, output and error.
func newPipes() (ours, theirs [3]*os.File, err error) {
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			closeAll(ours)
			closeAll(theirs)
			return ours, theirs, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	return ours, theirs, nil
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close() // a pipe has nothing to flush
	}
}

func (p *process) readOutput(printed io.Reader) {
	kept, _ := io.CopyN(&p.output, printed, keptOutputBytes)
	dropped, _ := io.CopyN(io.Discard, printed, maxOutputBytes+1-kept)
	p.printed = kept + dropped
}

// send writes a line. That the process has ended shows in receive.
func (p *process) send(line []byte) {
	_, _ = fmt.Fprintf(p.input, "%s\n", line)
}

// receive returns the next line, or nil if the process has ended or the line is too long.
func (p *process) receive() []byte {
	if !p.messages.Scan() {
		return nil
	}
	return p.messages.Bytes()
}

func lastLine(log string) string {
	log = strings.TrimSpace(log)
	return log[strings.LastIndexByte(log, '\n')+1:]
}
