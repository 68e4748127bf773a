// Package public lists what a file that people share may say of a run: a model card, a report, or an upload to W&B.
// Whatever is not listed is private, so a new option or field stays out until it is added here or declared public.
package public

import (
	"encoding/json"
	"strings"

	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
)

// Options returns the public ones of a run's options, by their names in run.json.
func Options(options any) map[string]any {
	all := run.JSONFields(options)
	shared := map[string]any{}
	for _, option := range config.With(config.Public) {
		if value, given := all[option.Key()]; given {
			shared[option.Key()] = value
		}
	}
	var commands config.Commands
	_ = json.Unmarshal(all["commands"], &commands) // most runs have none
	shortened := map[string]func(string) string{
		"model":     Model,
		"init":      baseName,
		"teacher":   teacherName,
		"data":      Data,
		"eval_data": Data,
		"agent":     kindOf,
		"env":       envKind,
		"reward":    rewardParts,
		"metric":    metricName,
		"tools": func(list string) string {
			return strings.Join(catalog.Standard().Tools(commands).KindsIn(list), ",")
		},
	}
	for name, shorten := range shortened {
		var text string
		if json.Unmarshal(all[name], &text) == nil {
			shared[name] = shorten(text)
		}
	}
	return shared
}
