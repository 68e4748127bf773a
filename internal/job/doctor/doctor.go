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

// The default model's run peaks at about this much memory, and keeps about this much on disk.
const (
	comfortableMemoryGB = 4
	minDiskGB           = 1
)

// Disk checks the room for a run at out, and for the cache.
func Disk(out string) []Check {
	const moveCache = "export RLTOOL_CACHE=FOLDER"
	cacheDir, err := cache.Dir("")
	if err != nil {
		return []Check{{Name: "disk", Status: Fault, Found: err.Error(), Fix: moveCache}}
	}
	return []Check{
		checkDisk("runs", out, "rltool train --out FOLDER"),
		checkDisk("the cache", cacheDir, moveCache),
	}
}

// checkDisk checks the free space at a path. moveCommand says how to put its contents elsewhere.
func checkDisk(contents, path, moveCommand string) Check {
	path = nearestExisting(path)
	fix := "free some space, or use another disk: " + moveCommand
	usage, err := disk.Usage(path)
	if err != nil {
		return Check{Name: "disk", Status: Fault, Found: err.Error(), Fix: fix}
	}
	found := fmt.Sprintf("%.1f GB free for %s, in %s", float64(usage.Free)/1e9, contents, path)
	if usage.Free < minDiskGB*1e9 {
		return Check{Name: "disk", Status: Fault, Found: found, Fix: fix}
	}
	return Check{Name: "disk", Status: OK, Found: found}
}

// nearestExisting returns a path as an absolute one, or its nearest parent that exists if it does not yet.
func nearestExisting(path string) string {
	path, _ = filepath.Abs(path)
	for {
		_, err := os.Stat(path)
		parent := filepath.Dir(path)
		if err == nil || parent == path {
			return path
		}
		path = parent
	}
}

// Worker checks Python, the device, the memory and the model, as far as the first fault.
func Worker(ctx context.Context, config worker.Config, status func(string)) []Check {
	interpreter, err := python.Find(ctx, config.Python, status)
	if err != nil {
		return []Check{pythonFault(config, err, "")} // the error names its own remedy
	}
	found, err := worker.Examine(ctx, config, interpreter)
	if err != nil {
		environment := filepath.Dir(filepath.Dir(interpreter))
		rebuild := shellquote.Join("rm", "-r", environment) + "; it is then built again"
		return []Check{pythonFault(config, err, rebuild)}
	}
	libraries := checkLibraries(found, interpreter)
	if found.Device == "" {
		return []Check{libraries, {Name: "device", Status: Fault, Found: found.Refusal, Fix: deviceFix(config.Device)}}
	}
	return []Check{libraries, checkDevice(found), checkMemory(found), checkModel(found, config.Model)}
}

// pythonFault reports a Python that does not work. The fix is for rltool's own environment. A user who has named
// another interpreter is told to use rltool's.
func pythonFault(config worker.Config, err error, fix string) Check {
	if config.Python != "" || os.Getenv("RLTOOL_PYTHON") != "" {
		fix = "unset RLTOOL_PYTHON, and leave --python out; rltool then builds the tested environment"
	}
	return Check{Name: "python", Status: Fault, Found: err.Error(), Fix: fix}
}

// deviceFix is the remedy for a device that was refused. A card that cannot be used has both auto and cuda refused.
func deviceFix(refused string) string {
	if refused == "auto" || refused == "cuda" {
		return "rltool train --device cpu"
	}
	return "rltool train --device auto"
}

func checkLibraries(found worker.Environment, interpreter string) Check {
	check := Check{Name: "python", Status: OK, Found: found.Python}
	var pins []string
	for _, name := range slices.Sorted(maps.Keys(found.Libraries)) {
		version := found.Libraries[name]
		check.Found += ", " + name + " " + version
		if !python.Installs(name, version) {
			pins = append(pins, name+"=="+python.LockedVersion(name))
		}
	}
	if pins != nil {
		check.Status = Warning
		check.Found += "; rltool is tested with other versions"
		check.Fix = shellquote.Join(append([]string{interpreter, "-m", "pip", "install"}, pins...)...)
	}
	return check
}

func checkDevice(found worker.Environment) Check {
	check := Check{Name: "device", Status: OK, Found: found.Device + " in " + found.Precision}
	if found.Device == "cpu" {
		check.Found += fmt.Sprintf(", %d threads", runtime.GOMAXPROCS(0))
	}
	if found.Device == "cpu" && found.Precision == "fp32" {
		check.Status = Warning
		check.Found += ", which is several times slower than bf16"
		check.Fix = "for a first run: rltool train --data wordmath --steps 20 --eval-limit 100"
	}
	return check
}

func checkMemory(found worker.Environment) Check {
	check := Check{Name: "memory", Status: OK, Found: fmt.Sprintf("%.1f GB free on the %s", found.FreeGB, found.Device)}
	if found.FreeGB < comfortableMemoryGB {
		check.Status = Warning
		check.Fix = "close other programs, or: rltool train --quant 4bit"
	}
	return check
}

func checkModel(found worker.Environment, name string) Check {
	if found.Refusal != "" {
		return Check{Name: "model", Status: Fault, Found: found.Refusal}
	}
	check := Check{Name: "model", Status: OK}
	check.Found = fmt.Sprintf("%s, whose weights take %.1f GB", name, found.WeightsGB)
	if !found.FastPath {
		check.Found += "; it runs in transformers' own batches, since the fast path does not cover it"
	}
	return check
}
