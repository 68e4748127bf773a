package main

import (
	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/evaluate"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// evalKeys lets eval read the file that train does, and score what that would hold out.
func evalKeys(cmd *cobra.Command) func(configKeys) {
	return func(keys configKeys) {
		if isForTraining(cmd, keys) { // then these keys are about the run, and would be misread
			for _, name := range []string{"out", "split", "limit"} {
				delete(keys, name)
			}
		}
		if _, has := keys["temperature"]; has && !cmd.Flags().Changed("temperature") {
			display.New(cmd.ErrOrStderr()).Notice("The config file's temperature is for training, " +
				"and has no effect on rltool eval; give --temperature on the command line.")
		}
		delete(keys, "temperature")
		keys.rename("eval-data", "data")
		keys.rename("eval-split", "split")
	}
}

// isForTraining reports whether a file has a key that only a run could use, or names a run as its out.
func isForTraining(cmd *cobra.Command, keys configKeys) bool {
	for name := range keys {
		if config.Find(name).Name != "" && cmd.Flags().Lookup(name) == nil && name != "eval-split" {
			return true
		}
	}
	out, has := keys["out"]
	return has && run.Dir(out.Value).Has(run.InfoFile)
}

// namesRunsOwnData reports whether the data is that of the run, and comes only from the config file.
// All of that file would include the problems that the run was trained on.
func namesRunsOwnData(cmd *cobra.Command, e *evaluate.Evaluation) bool {
	if e.Run == nil || len(e.Sources) != 1 || cmd.Flags().Lookup("data").Annotations[fromConfig] == nil {
		return false
	}
	named := session.WithWholePaths(config.Options{Data: e.Sources[0]})
	trained := session.WithWholePaths(e.Run.Options)
	return named.Data == trained.EvalData || named.Data == trained.Data && !trained.NoEval
}
