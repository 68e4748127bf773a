package worker

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/usage"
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
}

// Check refuses what can be refused without Python.
func (c Config) Check() error {
	if devices := []string{"auto", "cpu", "cuda", "mps"}; !slices.Contains(devices, c.Device) {
		return usage.Unknown("device", c.Device, devices...)
	}
	if precisions := []string{"auto", "bf16", "fp32"}; !slices.Contains(precisions, c.Precision) {
		return usage.Unknown("precision", c.Precision, precisions...)
	}
	if quants := []string{"none", "8bit", "4bit"}; !slices.Contains(quants, c.Quant) {
		return usage.Unknown("quantisation", c.Quant, quants...)
	}
	if !(c.MemoryGB >= 0) || math.IsInf(c.MemoryGB, 0) {
		return usage.Errorf("--memory %v is no amount of memory; give gigabytes, such as 8", c.MemoryGB)
	}
	if c.Timeout < 0 {
		return usage.Errorf("--timeout %v is no length of time; use one such as 10m", c.Timeout)
	}
	_, err := os.Stat(filepath.Join(c.Model, "config.json"))
	onHub := !filepath.IsAbs(c.Model) && !strings.HasPrefix(c.Model, ".") && strings.Count(c.Model, "/") <= 1
	if c.Model == "" || err != nil && !onHub {
		return usage.Errorf("no model at %q; give a folder with a config.json, or a Hugging Face name such as Qwen/Qwen3-0.6B", c.Model)
	}
	return nil
}

func (c Config) timeout() time.Duration { return cmp.Or(c.Timeout, 10*time.Minute) }

// patience is for starting, in which importing the libraries alone may take a minute.
func (c Config) patience() time.Duration { return max(c.timeout(), time.Minute) }

func (c Config) settings(token string) map[string]any {
	return map[string]any{
		"token": token, "model": c.Model, "revision": c.Revision, "device": c.Device, "precision": c.Precision,
		"quant": c.Quant, "memory_gb": c.MemoryGB, "trust_remote_code": c.TrustRemoteCode,
	}
}
