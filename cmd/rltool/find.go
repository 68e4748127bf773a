package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// findRuns opens the named runs or steps of them, or else the newest.
func findRuns(cmd *cobra.Command, names []string) (refs []run.Ref, err error) {
	if len(names) == 0 {
		newest, found := run.Newest(display.New(cmd.ErrOrStderr()).Notice)
		if !found {
			return nil, usage.Errorf("no run under runs/ has finished a step; name one, or make one with: rltool train")
		}
		names = []string{string(newest)}
	}
	for _, name := range names {
		ref, err := run.Locate(name)
		if err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

// findWholeRuns is findRuns for the page, which has every step of a run to pick from.
func findWholeRuns(cmd *cobra.Command, names []string) (dirs []run.Dir, err error) {
	refs, err := findRuns(cmd, names)
	for _, ref := range refs {
		if ref.AtStep {
			const notice = "The page has all of %s, with step %d among its steps. Its verdict is the whole run's."
			display.New(cmd.ErrOrStderr()).Notice(fmt.Sprintf(notice, ref.Dir, ref.Step))
		}
		if !slices.Contains(dirs, ref.Dir) {
			dirs = append(dirs, ref.Dir)
		}
	}
	return dirs, err
}
