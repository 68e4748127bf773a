package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/usage"
)

// configFlag lets a YAML file set whichever flags the command line leaves alone.
func configFlag(cmd *cobra.Command) {
	path := cmd.Flags().String("config", "", "a YAML file of options, under the flags' names; flags win")
	cmd.Flags().SortFlags = false
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return nil
		}
		if err := applyConfig(cmd.Flags(), trainCommand().Flags(), *path); err != nil {
			return usage.Errorf("--config %s: %w", *path, err)
		}
		return nil
	}
}

// applyConfig passes over the options that only training has, so that one file serves every command.
func applyConfig(f, training *pflag.FlagSet, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var values map[string]yaml.Node
	if err := yaml.Unmarshal(content, &values); err != nil {
		return fmt.Errorf("it must hold lines such as \"gen: 4\": %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name, node := strings.ReplaceAll(key, "_", "-"), values[key]
		if f.Lookup(name) == nil && training.Lookup(name) != nil {
			continue
		} else if f.Lookup(name) == nil {
			return usage.Unknown("option", key, flagNames(f, "")...)
		}
		items := []string{node.Value}
		if f.Lookup(name).Value.Type() == sectionType {
			text, _ := yaml.Marshal(&node) // it has just been read
			items[0] = string(text)
		} else if node.Kind != yaml.ScalarNode && node.Decode(&items) != nil {
			return fmt.Errorf("line %d: %s must be a value, or a list of values", node.Line, key)
		}
		if !f.Changed(name) && node.Tag != "!!null" {
			if err := f.Set(name, strings.Join(items, ",")); err != nil {
				if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && node.Kind == yaml.MappingNode {
					err = fmt.Errorf("in %s: %w", key, invalid.Unwrap())
				}
				return fmt.Errorf("line %d: %w", node.Line, err)
			}
		}
	}
	return nil
}

const sectionType = "yaml"

// A section is an option with a structure of its own, which only a config file is handy for.
type section[T interface{ Check() error }] struct {
	value *T
	text  string
}

func sectionFlag[T interface{ Check() error }](f *pflag.FlagSet, name string, value *T) {
	f.Var(&section[T]{value: value}, name, "")
	f.Lookup(name).Hidden = true
}

func (s *section[T]) String() string { return s.text }
func (*section[T]) Type() string     { return sectionType }

func (s *section[T]) Set(text string) error {
	var value T
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	*s.value, s.text = value, text
	return value.Check()
}
