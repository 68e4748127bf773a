package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
)

func forceFlag(f *pflag.FlagSet) *bool {
	return f.Bool("force", false, "replace the file of --out, if there is one")
}

// checkOutput refuses to replace a file without --force, and one of the inputs, or a file within one, at all.
func checkOutput(path string, force bool, inputs []string) error {
	existing, err := os.Stat(path)
	switch {
	case err != nil:
		return nil
	case existing.IsDir():
		return usage.Errorf("--out %s is a folder; name a file", path)
	case slices.ContainsFunc(inputs, func(input string) bool { return isWithin(path, input) }):
		return usage.Errorf("--out %s is what this command reads, or a part of it, "+
			"so it is never overwritten; name another file", path)
	case !force:
		return usage.Errorf("--out %s exists, and nothing is overwritten; name a new file, or add --force", path)
	}
	return nil
}

// isWithin reports whether a file is another, or lies in that folder, by any of their names.
func isWithin(path, other string) bool {
	wanted, err := os.Stat(other)
	if err != nil {
		return false
	}
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if found, err := os.Stat(path); err == nil && os.SameFile(found, wanted) {
			return true
		}
	}
	return false
}

// checkDrawing is checkOutput for a plot or a report, which may be drawn again over itself.
// isOwn reports whether a file that starts with this text is such a drawing.
func checkDrawing(path string, force bool, isOwn func(start string) bool) error {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		start, _ := io.ReadAll(io.LimitReader(file, 4096)) // what cannot be read is no drawing
		force = force || isOwn(string(start))
	}
	return checkOutput(path, force, nil)
}

// writeOutput writes the file that --out names, whole or not at all.
func writeOutput(cmd *cobra.Command, path string, content []byte, what string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err = cmp.Or(err, maybe.WriteFile(path, content, 0o644)); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	display.New(cmd.ErrOrStderr()).Printf("Wrote %s to %s", what, path)
	return nil
}
