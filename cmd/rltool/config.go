package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/agents/guard"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
)

// fromConfig is the annotation of a flag that the config file has set.
const fromConfig = "from-config"

// configKeys holds a config file's values, by the flags' names.
type configKeys map[string]yaml.Node

func (k configKeys) rename(from, to string) {
	if value, has := k[from]; has {
		k[to] = value
		delete(k, from)
	}
}

// configFlag lets a YAML file set whichever flags the command line leaves alone. A command may adapt the keys first.
func configFlag(cmd *cobra.Command, adapt ...func(configKeys)) {
	path := cmd.Flags().String("config", "", "a YAML file of options, under the flags' names; flags win")
	cmd.Flags().SortFlags = false
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return nil
		}
		keys, err := readConfig(*path)
		if err == nil {
			for _, change := range adapt {
				change(keys)
			}
			err = applyConfig(cmd, keys)
		}
		if err != nil {
			return usage.Errorf("--config %s: %w", *path, err)
		}
		return nil
	}
}

func readConfig(path string) (configKeys, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var written map[string]yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(content))
	if err := documents.Decode(&written); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it must hold lines such as \"gen: 4\": %w", err)
	}
	var more any
	_ = documents.Decode(&more) // which fails at the end of the file
	if more != nil {
		return nil, errors.New("it goes on after a line ---, and only one set of options is read; remove that line")
	}
	keys := configKeys{}
	for key, value := range written {
		name := strings.ReplaceAll(key, "_", "-")
		if _, twice := keys[name]; twice {
			return nil, fmt.Errorf("it has %s twice, in two spellings; remove one", name)
		}
		keys[name] = value
	}
	if _, nested := keys["config"]; nested {
		return nil, errors.New("one config file cannot name another; put the options in one")
	}
	return keys, nil
}

func applyConfig(cmd *cobra.Command, keys configKeys) error {
	f := cmd.Flags()
	// An API key that the file names is for the file's server, and not for another on the command line.
	for server, key := range map[string]string{"server": "key-env", "judge-server": "judge-key-env"} {
		if own, has := keys[server]; has && f.Changed(server) && f.Lookup(server).Value.String() != own.Value {
			delete(keys, key)
		}
	}
	var unused []string
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		switch {
		case f.Lookup(name) != nil:
			if err := setFromConfig(f, name, keys[name]); err != nil {
				return fmt.Errorf("line %d: %w", keys[name].Line, err)
			}
		case slices.Contains(sweepKeys, name):
			unused = append(unused, name)
		case trainCommand().Flags().Lookup(name) == nil:
			return usage.Errorf("unknown option %q; %s", name, suggestFlags(cmd, name, ""))
		case name != "resume" && name != "ui" && !config.Find(name).Has(config.ForTraining):
			unused = append(unused, name)
		}
	}
	if unused != nil {
		names := strings.Join(unused, ", ")
		notice := fmt.Sprintf("The config file's %s has no effect on %s.", names, cmd.CommandPath())
		display.New(cmd.ErrOrStderr()).Notice(notice)
	}
	return nil
}

func setFromConfig(f *pflag.FlagSet, name string, node yaml.Node) error {
	items := []string{node.Value}
	if f.Lookup(name).Value.Type() == sectionType {
		text, _ := yaml.Marshal(&node) // it has just been read
		items[0] = string(text)
	} else if node.Kind != yaml.ScalarNode && node.Decode(&items) != nil {
		return fmt.Errorf("%s must be a value, or a list of values", name)
	}
	if f.Changed(name) || node.Tag == "!!null" {
		return nil
	}
	err := f.Set(name, strings.Join(items, ","))
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && node.Kind == yaml.MappingNode {
		return fmt.Errorf("in %s: %w", name, invalid.Unwrap())
	}
	return cmp.Or(err, f.SetAnnotation(name, fromConfig, []string{"true"}))
}

const sectionType = "yaml"

// A section is an option with a structure of its own, which only a config file is handy for.
type section struct {
	// field is the address of a map or a slice.
	field any
	text  string
}

func (s *section) String() string { return s.text }
func (*section) Type() string     { return sectionType }

func (s *section) Set(text string) error {
	reflect.ValueOf(s.field).Elem().SetZero() // or a map would keep its earlier entries
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(s.field); err != nil {
		return err
	}
	s.text = text
	switch value := s.field.(type) {
	case *config.Guards:
		return guard.Check(*value)
	case interface{ Check() error }:
		return value.Check()
	}
	return nil
}
