package worker

import (
	"cmp"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout/server"
)

// Config says what to load, and where.
type Config struct {
	Model, Python, Device, Precision, Quant string
	// Revision is a commit of the model on the Hub. Empty means the latest.
	Revision string
	// MemoryGB is the most that the worker plans to use. Zero means what is free.
	MemoryGB        float64
	TrustRemoteCode bool
	// Timeout is how long the worker may be busy without progress. Zero means ten minutes.
	Timeout time.Duration
	// Heartbeat is the time between health checks. Zero means five seconds.
	Heartbeat time.Duration
	// LearnsOnly leaves out the worker's own server.
	LearnsOnly bool
	// Engine is one that would run on the worker's card. If it gets a share, the worker's own server is left out.
	Engine *Engine
	// Learner is the URL of a Host to run on.
	Learner string
	Ranks   Ranks
}

// Ranks says which processes learn together. Zeros mean one process on one node.
type Ranks struct {
	// NProc is the processes on each node, Nodes the number of machines, and Node the index of this one.
	NProc, Nodes, Node int
	// Rendezvous is the HOST:PORT on node 0 at which the nodes meet.
	Rendezvous string
	FSDP       bool
}

func (r Ranks) distributed() bool { return r.NProc > 1 || r.Nodes > 1 }

// Check refuses what can be refused without Python.
func (r Ranks) Check() error {
	_, _, rendezvousErr := net.SplitHostPort(r.Rendezvous)
	switch {
	case r.NProc < 0 || r.NProc > 64:
		return usage.Errorf("--nproc %d is out of range; use 1 to 64", r.NProc)
	case r.Node < 0 || r.Nodes < 0 || r.Node >= max(1, r.Nodes):
		return usage.Errorf("--node-rank %d must be from 0 to one less than --nodes %d", r.Node, r.Nodes)
	case r.Nodes > 1 && rendezvousErr != nil, r.Nodes <= 1 && r.Rendezvous != "":
		return usage.Errorf("--nodes above 1 and --rendezvous HOST:PORT go together")
	case r.FSDP && !r.distributed():
		return usage.Errorf("--fsdp spreads the model over several ranks; give --nproc too")
	}
	return nil
}

// checkPlacement checks the settings that say on which machine and in how many processes the worker runs.
func (c Config) checkPlacement() error {
	_, urlErr := server.New(server.Config{URL: c.Learner})
	switch {
	case c.Ranks.FSDP && !c.LearnsOnly:
		return usage.Errorf("under --fsdp no rank holds the whole model, " +
			"so another server must sample; give train --server")
	case c.Ranks.FSDP && c.Quant != "none":
		return usage.Errorf("--fsdp cannot spread quantised weights; leave --quant out")
	case c.Learner == "":
		return c.Ranks.Check()
	case urlErr != nil:
		return usage.Errorf("--learner must be the URL that rltool worker prints, such as http://gpu-box:8100")
	case os.Getenv(TokenVariable) == "":
		return usage.Errorf("--learner needs the worker's secret in %s", TokenVariable)
	case c.Ranks.distributed() || c.Ranks.FSDP:
		return usage.Errorf("with --learner, give --nproc and --fsdp to rltool worker")
	}
	return nil
}

// Check refuses what can be refused without Python.
func (c Config) Check() error {
	if devices := []string{"auto", "cpu", "cuda", "mps"}; !slices.Contains(devices, c.Device) {
		return usage.Unknown("device", c.Device, devices...)
	}
	if precisions := []string{"auto", "bf16", "fp16", "fp32"}; !slices.Contains(precisions, c.Precision) {
		return usage.Unknown("precision", c.Precision, precisions...)
	}
	if quants := []string{"none", "8bit", "4bit"}; !slices.Contains(quants, c.Quant) {
		return usage.Unknown("quantisation", c.Quant, quants...)
	}
	if c.MemoryGB < 0 || math.IsNaN(c.MemoryGB) || math.IsInf(c.MemoryGB, 0) {
		return usage.Errorf("--memory %v is no amount of memory; give gigabytes, such as 8", c.MemoryGB)
	}
	if c.Timeout < 0 {
		return usage.Errorf("--timeout %v is no length of time; use one such as 10m", c.Timeout)
	}
	if !c.modelMayExist() {
		return usage.Errorf("no model at %q; give a folder with a config.json, "+
			"or a Hugging Face name such as Qwen/Qwen3-0.6B", c.Model)
	}
	return c.checkPlacement()
}

// modelMayExist reports whether the model is a folder here, looks like a name on the Hub, or is on another machine.
func (c Config) modelMayExist() bool {
	if c.Model == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(c.Model, "config.json"))
	isFolder := err == nil
	isHubName := !filepath.IsAbs(c.Model) && !strings.HasPrefix(c.Model, ".") && strings.Count(c.Model, "/") <= 1
	return isFolder || isHubName || c.Learner != ""
}

func (c Config) timeout() time.Duration { return cmp.Or(c.Timeout, 10*time.Minute) }

// startTimeout is at least a minute, since importing the libraries alone may take that long.
func (c Config) startTimeout() time.Duration { return max(c.timeout(), time.Minute) }

// settings is the first message to the Python process. It will serve only those who bear the token.
func (c Config) settings(token string) map[string]any {
	return map[string]any{
		"token":             token,
		"model":             c.Model,
		"revision":          c.Revision,
		"device":            c.Device,
		"precision":         c.Precision,
		"quant":             c.Quant,
		"memory_gb":         c.MemoryGB,
		"trust_remote_code": c.TrustRemoteCode,
		"samples":           !c.LearnsOnly,
		"engine":            c.Engine,
		"fsdp":              c.Ranks.FSDP,
	}
}
