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
	if cmd.Env = append(cmd.Env, "ONEDNN_PRIMITIVE_CACHE_CAPACITY=256", "LRU_CACHE_CAPACITY=256"); config.Ranks.several() {
		config.Ranks.underTorchrun(cmd)
	}
	process, err := python.Start("the worker", cmd, log)
	return child{process, config.Ranks.Nodes}, err
}

func (r Ranks) underTorchrun(cmd *exec.Cmd) {
	where := []string{"--standalone", "--local-addr=127.0.0.1"}
	if host, port, _ := net.SplitHostPort(r.Rendezvous); r.Nodes > 1 {
		// The static rendezvous, since rank 0 must be on the machine that rltool talks to.
		where = []string{fmt.Sprint("--nnodes=", r.Nodes), fmt.Sprint("--node-rank=", r.Node), "--master-addr=" + host, "--master-port=" + port}
	}
	torchrun := []string{cmd.Path, "-P", "-m", "torch.distributed.run", fmt.Sprint("--nproc-per-node=", max(1, r.NProc)), "--no-python"}
	cmd.Args = slices.Concat(torchrun, where, cmd.Args)
	// torchrun would leave each rank one thread.
	cmd.Env = append(cmd.Env, "OMP_NUM_THREADS="+cmp.Or(os.Getenv("OMP_NUM_THREADS"), fmt.Sprint(max(1, runtime.GOMAXPROCS(0)/max(1, r.NProc)))))
}

// torchrun's last words list the ranks that failed, with the root cause last.
var failedRank = regexp.MustCompile(`rank +: (\d+) .*\n +exitcode +: (-?\d+)`)

// Ended names the rank that brought the others down.
func (c child) Ended() error {
	failed := failedRank.FindAllStringSubmatch(c.Log(), -1)
	if killed := slices.IndexFunc(failed, func(found []string) bool { return found[2] == "-9" }); killed >= 0 {
		return c.Failure(fmt.Sprintf("lost rank %s, which was killed, as happens when memory runs out", failed[killed][1]))
	} else if last := len(failed) - 1; last >= 0 && c.nodes > 1 {
		return c.Failure(fmt.Sprintf("lost rank %s, or a rank on another node, whose rltool worker has its log", failed[last][1]))
	} else if last >= 0 {
		return c.Failure(fmt.Sprintf("lost rank %s (exit status %s)", failed[last][1], failed[last][2]))
	}
	return c.Process.Ended()
}

var errSilent = errors.New("silent")

// launch starts the worker here, and waits until it serves.
func (w *Worker) launch(ctx context.Context, show *display.Display, log io.Writer) error {
	c, err := startChild(ctx, w.config, show, log)
	if err != nil {
		return err
	}
	w.process, w.files, w.token = c, ownDisk{}, rand.Text()
	if err := c.Send(w.config.settings(w.token)); err != nil {
		return err
	}
	show.Printf("Loading %s", w.Model)
	downloaded := show.Download()
	for {
		var message struct {
			Download *struct{ Done, Total int }
			Refusal  string
			Port     int
			Info     Info
		}
		patient, cancel := context.WithTimeoutCause(ctx, w.config.patience(), errSilent)
		err := c.Receive(patient, &message)
		switch cancel(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errSilent):
			return lost{c.Failure("made no progress in loading; raise --timeout if the model is very large")}
		case err != nil:
			return lost{err}
		case message.Refusal != "":
			return usage.Errorf("%s", message.Refusal)
		case message.Download != nil:
			downloaded(message.Download.Done, message.Download.Total)
		default:
			w.Info, w.url = message.Info, fmt.Sprint("http://127.0.0.1:", message.Port)
			return nil
		}
	}
}
