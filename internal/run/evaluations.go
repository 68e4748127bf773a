package run

import (
	"path/filepath"
	"slices"
)

// NewestEvaluation returns the latest finished one under evals/ whose settings are wanted.
func NewestEvaluation(wanted func(EvalSettings) bool) (newest Dir, found bool) {
	files, _ := filepath.Glob(filepath.Join(evalRoot, "*", EvalFile)) // the pattern is valid
	var dirs []Dir
	for _, file := range files {
		dirs = append(dirs, Dir(filepath.Dir(file)))
	}
	dirs = latestFirst(dirs, EvalFile)
	i := slices.IndexFunc(dirs, func(dir Dir) bool {
		var stored evalDescription
		return dir.ReadJSON(EvalFile, &stored) == nil && stored.Result != nil && wanted(stored.Settings)
	})
	if i < 0 {
		return "", false
	}
	return dirs[i], true
}
