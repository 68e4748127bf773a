package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/usage"
)

// A child is the worker's process on this machine, or torchrun with a process for each rank.
type child struct {
	*python.Process
	nodes int
}

func startChild(ctx context.Context, config Config, show *display.Display, log io.Writer) (child, error) {
	interpreter, err := python.Find(ctx, config.Python, func(status string) { show.Printf("%s", status) })
	if err != nil {
		return child{}, err
	}
	cmd, err := python.Module(ctx, interpreter, "rltool_worker")
	if err != nil {
		return child{}, err
	}
	// oneDNN and PyTorch each keep kernels for 1,024 shapes, most of which never come again: 0.7 GB.
	cmd.Env = append(cmd.Env, "ONEDNN_PRIMITIVE_CACHE_CAPACITY=256", "LRU_CACHE_CAPACITY=256")
	if config.Ranks.distributed() {
		config.Ranks.wrapInTorchrun(cmd)
	}
	process, err := python.Start("the worker", cmd, log)
	return child{process, config.Ranks.Nodes}, err
}

// wrapInTorchrun changes a command so that torchrun runs it once for each rank.
func (r Ranks) wrapInTorchrun(cmd *exec.Cmd) {
	processes := max(1, r.NProc)
	torchrun := []string{
		cmd.Path, "-P", "-m", "torch.distributed.run", fmt.Sprint("--nproc-per-node=", processes), "--no-python",
	}
	rendezvous := []string{"--standalone", "--local-addr=127.0.0.1"}
	if r.Nodes > 1 {
		// This is the static rendezvous, since rank 0 must be on the machine that rltool talks to.
		host, port, _ := net.SplitHostPort(r.Rendezvous)
		rendezvous = []string{
			fmt.Sprint("--nnodes=", r.Nodes),
			fmt.Sprint("--node-rank=", r.Node),
			"--master-addr=" + host,
			"--master-port=" + port,
		}
	}
	cmd.Args = slices.Concat(torchrun, rendezvous, cmd.Args)
	// Left to itself, torchrun gives each rank one thread.
	threads := max(1, runtime.GOMAXPROCS(0)/processes)
	cmd.Env = append(cmd.Env, "OMP_NUM_THREADS="+cmp.Or(os.Getenv("OMP_NUM_THREADS"), fmt.Sprint(threads)))
}

// At its end, torchrun's log lists each rank that failed and its exit code, with the root cause last.
var failedRank = regexp.MustCompile(`rank +: (\d+) .*\n +exitcode +: (-?\d+)`)

// Ended says why the process ended. Under torchrun it names the rank that brought the others down.
func (c child) Ended() error {
	var rank, exitCode string
	for _, match := range failedRank.FindAllStringSubmatch(c.Log(), -1) {
		rank = match[1]
		exitCode = match[2]
		if exitCode == "-9" {
			return c.Failure(fmt.Sprintf("lost rank %s, which was killed, as happens when memory runs out", rank))
		}
	}
	switch {
	case rank == "":
		return c.Process.Ended()
	case c.nodes > 1:
		return c.Failure(fmt.Sprintf("lost rank %s, or a rank on another node, whose rltool worker has its log", rank))
	}
	return c.Failure(fmt.Sprintf("lost rank %s (exit status %s)", rank, exitCode))
}

// errSilent is the cause when a worker that is loading sends nothing for too long.
var errSilent = errors.New("silent")

// launch starts the worker here, and waits until it serves.
func (w *Worker) launch(ctx context.Context, show *display.Display, log io.Writer) error {
	c, err := startChild(ctx, w.config, show, log)
	if err != nil {
		return err
	}
	w.process = c
	w.files = localFiles{}
	w.token = rand.Text()
	if err := c.Send(w.config.settings(w.token)); err != nil {
		return err
	}
	show.Printf("Loading %s", w.Model)
	return w.waitUntilServing(ctx, c, show)
}

// waitUntilServing reads the child's messages until one gives its port. The timeout applies to each message, so a
// slow download survives.
func (w *Worker) waitUntilServing(ctx context.Context, c child, show *display.Display) error {
	showProgress := show.Download()
	for {
		var message struct {
			Download *struct{ Done, Total int }
			Refusal  string
			Port     int
			Info     Info
		}
		receiveCtx, cancel := context.WithTimeoutCause(ctx, w.config.startTimeout(), errSilent)
		err := c.Receive(receiveCtx, &message)
		cancel()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errSilent):
			return lostError{c.Failure("made no progress in loading; raise --timeout if the model is very large")}
		case err != nil:
			return lostError{err}
		case message.Refusal != "":
			return usage.Errorf("%s", message.Refusal)
		case message.Download != nil:
			showProgress(message.Download.Done, message.Download.Total)
		default:
			w.Info = message.Info
			w.url = fmt.Sprint("http://127.0.0.1:", message.Port)
			return nil
		}
	}
}
