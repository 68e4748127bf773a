package main

import (
	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
)

// withoutTemperature keeps a config file's temperature from eval, whose flag of that name means something else.
func withoutTemperature(cmd *cobra.Command) func(configKeys) {
	return func(keys configKeys) {
		if _, has := keys["temperature"]; has && !cmd.Flags().Changed("temperature") {
			display.New(cmd.ErrOrStderr()).Notice(
				"The config file's temperature is for training; eval takes --temperature only on its command line.")
		}
		delete(keys, "temperature")
	}
}
