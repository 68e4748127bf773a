package mcpserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// options are those of train, as a client gives them. All that is known of them comes from their declarations.
type options map[string]any

// offered returns the options that a client may set. A client is a model, so it is trusted no more than somebody
// else's run: it gets none that exists to name a program, a server or a secret, or to consent to one.
func offered() []config.Option {
	return slices.DeleteFunc(slices.Clone(config.All), func(option config.Option) bool {
		return option.Has(config.External) ||
			slices.Contains([]string{"commands", "models", "trust-run", "trust-remote-code"}, option.Name)
	})
}

// optionsSchema refuses any other option, and a value of the wrong type.
func optionsSchema() *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type: "object",
		Description: "for train: any option of rltool train, with _ in place of -. " +
			"None may name a program, a server or a secret, or a path outside the server's folder",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	toolKinds := strings.Join(catalog.Standard().Tools(nil).Kinds(), ", ")
	for _, option := range offered() {
		property := &jsonschema.Schema{Description: strings.Replace(option.Help, config.ToolKinds, toolKinds, 1)}
		switch option.Value(&config.Options{}).(type) {
		case bool:
			property.Type = "boolean"
		case int, uint64:
			property.Type = "integer"
		case float64:
			property.Type = "number"
		case string, []string, time.Duration:
			property.Type = "string"
		default:
			property.Types = []string{"object", "array"}
			property.Description = "as in a config file"
		}
		if option.Default != nil {
			property.Description += fmt.Sprintf(" (default %v)", option.Default)
		}
		schema.Properties[option.Key()] = property
	}
	return schema
}

// text returns an option as its flag takes it, or "" if it is not given. A section's JSON is also YAML.
func (given options) text(key string) string {
	value, has := given[key]
	if text, isText := value.(string); isText || !has {
		return text
	}
	text, _ := json.Marshal(value) // it was read from JSON
	return string(text)
}

// declared returns the declarations of those that are given.
func (given options) declared() []config.Option {
	return slices.DeleteFunc(offered(), func(option config.Option) bool {
		_, has := given[option.Key()]
		return !has
	})
}

// check refuses options that lead out of the server's folder, or that name what a client may not run or reach.
func (given options) check(root *os.Root) error {
	var o config.Options
	for _, option := range given.declared() {
		text := given.text(option.Key())
		var err error
		if field, isText := option.Pointer(&o).(*string); isText {
			*field = text
		} else if option.IsSection() {
			err = yaml.Unmarshal([]byte(text), option.Pointer(&o))
		}
		if err = cmp.Or(err, checkOptionPaths(root, option, text)); err != nil {
			return fmt.Errorf("options.%s: %w", option.Key(), err)
		}
	}
	return session.CheckExternals(&o, func(flag, what string) error {
		// These two are what use_wandb and custom_reward give.
		if flag == "report" {
			return nil
		}
		if found := pythonFunction.FindStringSubmatch(what); found != nil && flag != "tools" {
			return checkWithin(root, false, found[1])
		}
		return fmt.Errorf("options.%s names %q, and a client may name no program, server or tool's folder; "+
			"a reward may be py:FILE.py:FUNCTION", config.Find(flag).Key(), what)
	})
}

// pythonFunction matches a reward from a file. A module could be anywhere.
var pythonFunction = regexp.MustCompile(`^\s*py:([^:]+\.py):\w+\s*(=[^:]*)?$`)

// checkOptionPaths also reads each part of a value as a path, so that it need not know which of them are,
// as in bfcl:FOLDER or RUN@STEP.
func checkOptionPaths(root *os.Root, option config.Option, text string) error {
	if !option.Has(config.Path | config.CommandLine) {
		return nil
	}
	var paths []string
	for _, part := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(",:=?@", c) }) {
		paths = append(paths, strings.TrimSpace(part))
	}
	if !option.Has(config.Path) {
		return checkWithin(root, false, paths...)
	}
	if option.Name == "init" && paths != nil { // which may be the name of a run
		paths = append(paths, filepath.Join(run.Root, paths[0]))
	}
	// All that a folder of data holds is read. A model's or a run's may have links, as the Hub's cache does.
	isData := option.Name != "model" && option.Name != "init"
	return checkWithin(root, isData, append(paths, text)...)
}

// withOptions adds the options to train's command line. Each is one argument, so no value can be taken for a flag.
func (p parameters) withOptions(args []string) ([]string, error) {
	for _, option := range p.Options.declared() {
		prefix := "--" + option.Name + "="
		arg := prefix + p.Options.text(option.Key())
		differs := func(other string) bool { return strings.HasPrefix(other, prefix) && other != arg }
		if slices.ContainsFunc(args, differs) {
			return nil, fmt.Errorf("options.%s is also set by one of the other parameters; give one", option.Key())
		}
		args = append(args, arg)
	}
	return args, nil
}
