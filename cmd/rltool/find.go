package main

import (
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// findRuns opens the named runs, or else the newest.
func findRuns(names []string) (dirs []run.Dir, err error) {
	if len(names) == 0 {
		newest, found := run.Newest()
		if !found {
			return nil, usage.Errorf("no run under runs/ has finished a step; name one, or make one with: rltool train")
		}
		names = []string{string(newest)}
	}
	for _, name := range names {
		dir, err := run.Find(name)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}
