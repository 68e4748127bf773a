// Package doctor checks what a run needs, and says how to mend what is lacking.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/cache"
	"github.com/rltool/rltool/internal/base/python"
)

// The ways a check can turn out. A run can start in spite of a warning.
const (
	OK      = "ok"
	Warning = "warning"
	Fault   = "fault"
)

// A Check is one finding. Fix is empty where Found names the remedy itself.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Found  string `json:"found"`
	Fix    string `json:"fix,omitempty"`
}

// The default model's run peaks at about this many gigabytes, and keeps about one on disk.
const (
	comfortableMemory = 4
	leastDisk         = 1
)

// Disk checks the room for a run at out, and for the cache.
func Disk(out string) (checks []Check) {
	cached, err := cache.Dir("")
	if err != nil {
		return []Check{{"disk", Fault, err.Error(), "export RLTOOL_CACHE=FOLDER"}}
	}
	for _, place := range []struct{ what, path, flag string }{{"runs", out, "rltool train --out FOLDER"}, {"the cache", cached, "export RLTOOL_CACHE=FOLDER"}} {
		path, _ := filepath.Abs(place.path)
		for _, err := os.Stat(path); err != nil && path != filepath.Dir(path); _, err = os.Stat(path) {
			path = filepath.Dir(path)
		}
		check := Check{"disk", Fault, "", "free some space, or use another disk: " + place.flag}
		if usage, err := disk.Usage(path); err != nil {
			check.Found = err.Error()
		} else if check.Found = fmt.Sprintf("%.1f GB free for %s, in %s", float64(usage.Free)/1e9, place.what, path); usage.Free >= leastDisk*1e9 {
			check.Status, check.Fix = OK, ""
		}
		checks = append(checks, check)
	}
	return checks
}

// Worker checks Python, the device, the memory and the model, as far as the first fault.
func Worker(ctx context.Context, config worker.Config, status func(string)) []Check {
	const useOwn = "unset RLTOOL_PYTHON, and leave --python out; rltool then builds the tested environment"
	named := config.Python != "" || os.Getenv("RLTOOL_PYTHON") != ""
	interpreter, err := python.Find(ctx, config.Python, status)
	var found worker.Environment
	var rebuild string // an environment that could not be built names its remedy
	if err == nil {
		rebuild = shellquote.Join("rm", "-r", filepath.Dir(filepath.Dir(interpreter))) + "; it is then built again"
		found, err = worker.Examine(ctx, config, interpreter)
	}
	if named {
		rebuild = useOwn
	}
	if err != nil {
		return []Check{{"python", Fault, err.Error(), rebuild}}
	}
	checks := []Check{libraries(found, interpreter)}
	if found.Device == "" {
		return append(checks, Check{"device", Fault, found.Refusal, otherDevice(config.Device)})
	}
	return append(checks, device(found), memory(found), model(found, config.Model))
}

// otherDevice is the remedy for a device that was refused. Both auto and cuda are refused for a card that cannot be used.
func otherDevice(refused string) string {
	if refused == "auto" || refused == "cuda" {
		return "rltool train --device cpu"
	}
	return "rltool train --device auto"
}

func libraries(found worker.Environment, interpreter string) Check {
	check := Check{"python", OK, found.Python, ""}
	var pins []string
	for _, name := range slices.Sorted(maps.Keys(found.Libraries)) {
		version := found.Libraries[name]
		check.Found += ", " + name + " " + version
		if !python.Installs(name, version) {
			pins = append(pins, name+"=="+python.LockedVersion(name))
		}
	}
	if pins != nil {
		check.Status, check.Found = Warning, check.Found+"; rltool is tested with other versions"
		check.Fix = shellquote.Join(append([]string{interpreter, "-m", "pip", "install"}, pins...)...)
	}
	return check
}

func device(found worker.Environment) Check {
	check := Check{"device", OK, found.Device + " in " + found.Precision, ""}
	if found.Device == "cpu" {
		check.Found += fmt.Sprintf(", %d threads", runtime.GOMAXPROCS(0))
	}
	if found.Device == "cpu" && found.Precision == "fp32" {
		check.Status, check.Found = Warning, check.Found+", which is several times slower than bf16"
		check.Fix = "for a first run: rltool train --data wordmath --steps 20 --eval-limit 100"
	}
	return check
}

func memory(found worker.Environment) Check {
	check := Check{"memory", OK, fmt.Sprintf("%.1f GB free on the %s", found.FreeGB, found.Device), ""}
	if found.FreeGB < comfortableMemory {
		check.Status, check.Fix = Warning, "close other programs, or: rltool train --quant 4bit"
	}
	return check
}

func model(found worker.Environment, name string) Check {
	check := Check{"model", OK, fmt.Sprintf("%s, whose weights take %.1f GB", name, found.WeightsGB), ""}
	if found.Refusal != "" {
		return Check{"model", Fault, found.Refusal, ""}
	}
	if !found.FastPath {
		check.Status, check.Found = Warning, check.Found+"; its replies are decoded one at a time"
		check.Fix = "give --model one of the Llama, Qwen or Granite families"
	}
	return check
}
