package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
)

// mainFlags are those that most runs need.
var mainFlags = []string{"data", "model", "reward", "env", "algo", "steps", "lr", "config", "out", "resume"}

// groupFlagsInHelp has a command's help lead with the main flags, and list the others by topic.
func groupFlagsInHelp(cmd *cobra.Command) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		out := cmd.OutOrStderr()
		fmt.Fprintf(out, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		listed := map[string]bool{}
		list := func(title string, names []string) {
			group := &pflag.FlagSet{}
			for _, name := range names {
				if !listed[name] {
					group.AddFlag(cmd.Flags().Lookup(name))
				}
				listed[name] = true
			}
			fmt.Fprintf(out, "\n%s:\n%s", title, group.FlagUsages())
		}
		list("Main flags", mainFlags)
		for _, topic := range config.Topics {
			list(topic.Title, topic.Names())
		}
		list("Other flags", flagNames(cmd))
		return nil
	})
}

func flagError(cmd *cobra.Command, err error) error {
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
		typed := unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" { // as in -steps
			typed, _, _ = strings.Cut(letters, "=")
		}
		return usage.Errorf("%w; %s", err, suggestFlags(cmd, typed, "--"))
	}
	return usage.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// suggestFlags advises on a name that is none of a command's flags.
func suggestFlags(cmd *cobra.Command, typed, prefix string) string {
	help := fmt.Sprintf("%s --help lists them all", cmd.CommandPath())
	names := nearest(typed, flagNames(cmd))
	if len(names) == 0 {
		return help
	}
	return fmt.Sprintf("did you mean %s%s? %s", prefix, strings.Join(names, " or "+prefix), help)
}

// otherToolsNames has what TRL and its kin call some flags, where that is nothing like ours.
var otherToolsNames = map[string]string{
	"learning-rate": "lr", "num-generations": "gen", "max-completion-length": "max-tokens", "beta": "kl",
	"max-new-tokens": "max-tokens", "output-dir": "out", "dataset": "data", "per-device-train-batch-size": "batch",
	"max-steps": "steps", "group-size": "gen",
}

// nearest returns up to three names that are a slip of the fingers away from the typed one, or share a word with it.
func nearest(typed string, names []string) []string {
	typed = strings.ReplaceAll(strings.ToLower(typed), "_", "-")
	if ours := otherToolsNames[typed]; slices.Contains(names, ours) {
		return []string{ours}
	}
	distance := func(name string) int {
		if strings.HasPrefix(name, typed) || strings.HasPrefix(typed, name) {
			return 0
		}
		return levenshtein.ComputeDistance(typed, name)
	}
	slip := 1
	if len(typed) > 4 { // two changes would turn a shorter word into any other
		slip = 2
	}
	isTypedWord := func(word string) bool { return slices.Contains(strings.Split(typed, "-"), word) }
	isAnagram := func(name string) bool { return slices.Equal(sortedLetters(name), sortedLetters(typed)) }
	isFar := func(name string) bool {
		return distance(name) > slip && !slices.ContainsFunc(strings.Split(name, "-"), isTypedWord) && !isAnagram(name)
	}
	near := slices.DeleteFunc(slices.Clone(names), isFar)
	slices.SortStableFunc(near, func(a, b string) int { return distance(a) - distance(b) })
	return near[:min(3, len(near))]
}

func sortedLetters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }

func flagNames(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}
