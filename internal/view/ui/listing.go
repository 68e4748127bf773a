package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// A listing is a run's row in the table of runs.
type listing struct {
	Path run.Dir `json:"path"`
	// Name is as much of the end of the path as tells the run from the others.
	Name string `json:"name"`
	// Band is the name that the seeds of one setting of a sweep share. Any other run has none.
	Band string `json:"band,omitempty"`
	// Stamp changes whenever the page has to read the run again.
	Stamp string `json:"stamp"`
	// Shown is whether its curves are drawn at first.
	Shown bool `json:"shown"`

	Status string      `json:"status"`
	Steps  int         `json:"steps"`
	Metric eval.Metric `json:"metric"`
	Before *float64    `json:"before"`
	After  *float64    `json:"after"`
	// Options are those in which the listed runs differ.
	Options map[string]json.RawMessage `json:"options"`
}

// runsIn puts each sweep's runs in its place.
func runsIn(named []run.Dir) (dirs []run.Dir) {
	for _, dir := range named {
		if dir.IsSweep() {
			dirs = append(dirs, dir.SweptRuns()...)
		} else {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// allRuns returns the runs and then the sweeps of the current folder. Of the runs, the last to be written is first.
func allRuns() []run.Dir {
	dirs := run.Recent(run.InfoFile)
	written := map[run.Dir]time.Time{}
	for _, dir := range dirs {
		written[dir] = cmp.Or(modified(dir.Path(run.StateFile)), modified(dir.Path(run.InfoFile)))
	}
	slices.SortStableFunc(dirs, func(a, b run.Dir) int { return written[b].Compare(written[a]) })
	sweeps, _ := os.ReadDir(run.SweepRoot) // most projects have none
	for _, sweep := range slices.Backward(sweeps) {
		dirs = append(dirs, run.Dir(filepath.Join(run.SweepRoot, sweep.Name())).SweptRuns()...)
	}
	return dirs
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// A lister remembers each run's row, since the page asks for all of them every two seconds.
type lister struct {
	mu   sync.Mutex
	rows map[run.Dir]listing
}

func (l *lister) list(dirs []run.Dir, named bool) []listing {
	l.mu.Lock()
	defer l.mu.Unlock()
	listings := make([]listing, len(dirs))
	rows := map[run.Dir]listing{}
	for i, dir := range dirs {
		row := l.rows[dir]
		if stamp := stampOf(dir); stamp != row.Stamp {
			row = readListing(dir, stamp, func(options any) any { return options })
		}
		rows[dir] = row
		row.Shown = named || i == 0 || inSweep(dir) && filepath.Dir(string(dir)) == filepath.Dir(string(dirs[0]))
		listings[i] = row
	}
	l.rows = rows
	nameByPaths(listings)
	keepDifferingOptions(listings)
	return listings
}

func stampOf(dir run.Dir) string {
	stamp := fmt.Sprint(dir.InUse())
	for _, name := range []string{run.InfoFile, run.StateFile, run.ResultFile, run.MetricsFile, run.EpisodesDir} {
		stamp += fmt.Sprint(" ", modified(dir.Path(name)).UnixMicro())
	}
	return stamp
}

// readListing gives even a damaged run a row. Opening that shows what is wrong.
func readListing(dir run.Dir, stamp string, shownOptions func(any) any) listing {
	stored, _ := inFolder(dir, folder.readSmallFiles)
	row := listing{
		Path:    dir,
		Stamp:   stamp,
		Status:  stored.status,
		Steps:   stored.state.Step,
		Metric:  stored.metric(),
		Options: run.JSONFields(shownOptions(stored.info.Options)),
	}
	result := cmp.Or(stored.result, &run.Result{})
	if result.HeldOut != nil {
		row.Before = &result.Before
		row.After = &result.After
	} else if means := result.Means(); means != nil {
		row.Before = &means.Before
		row.After = &means.After
	}
	return row
}

func inSweep(dir run.Dir) bool { return run.Dir(dir.Path("..", "..")).IsSweep() }

// nameByPaths names each run by its folder, and by as many of the folders above as another run makes necessary.
func nameByPaths(listings []listing) {
	lastParts := func(dir run.Dir, count int) string {
		parts := strings.Split(filepath.ToSlash(string(dir)), "/")
		return strings.Join(parts[max(0, len(parts)-count):], "/")
	}
	runsByEnding := map[string]int{}
	for _, l := range listings {
		for count := range strings.Count(filepath.ToSlash(string(l.Path)), "/") + 1 {
			runsByEnding[lastParts(l.Path, count+1)]++
		}
	}
	for i, l := range listings {
		count := 1
		if inSweep(l.Path) {
			count = 2
		}
		for runsByEnding[lastParts(l.Path, count)] > 1 && lastParts(l.Path, count) != lastParts(l.Path, count+1) {
			count++
		}
		listings[i].Name = lastParts(l.Path, count)
		if inSweep(l.Path) {
			// Another sweep may have a setting of the same name, but not this seed of it.
			listings[i].Band = filepath.ToSlash(filepath.Dir(lastParts(l.Path, 3)))
		}
	}
}

func keepDifferingOptions(listings []listing) {
	differs := map[string]bool{}
	for _, l := range listings {
		for name, value := range l.Options {
			differs[name] = differs[name] || string(value) != string(listings[0].Options[name])
		}
	}
	differs["out"] = false
	for i := range listings {
		listings[i].Options = maps.Clone(listings[i].Options)
		maps.DeleteFunc(listings[i].Options, func(name string, _ json.RawMessage) bool { return !differs[name] })
	}
}
