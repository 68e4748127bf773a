package config

import (
	"slices"
	"strings"
)

// A Topic is some options that belong together. Each has a file of its own.
type Topic struct {
	Title   string
	Options []Option
}

// Names returns those of the topic's options.
func (t Topic) Names() (names []string) {
	for _, option := range t.Options {
		names = append(names, option.Name)
	}
	return names
}

// Topics are in the order of a command's help.
var Topics = []Topic{
	{"The algorithm", algorithmOptions},
	{"Rewards and teachers", rewardOptions},
	{"Data and scoring", dataOptions},
	{"The agent", agentOptions},
	{"The model", modelOptions},
	{"Servers and logging", placeOptions},
}

// All declares each option.
var All = func() (all []Option) {
	for _, topic := range Topics {
		all = append(all, topic.Options...)
	}
	return all
}()

// The commands that share options.
var (
	modelUsers  = []string{"eval", "ask", "serve", "data build"}
	serverUsers = []string{"eval", "ask", "data build"}
	dataReaders = []string{"eval", "data build", "data show"}
	judgeUsers  = []string{"eval", "compare", "rescore"}
)

func and(commands []string, more ...string) []string { return slices.Concat(commands, more) }

// orList joins names as in "a, b or c".
func orList(names []string) string {
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

const mostSteps = 999_999

// LeastValidation is the fewest validation problems that could show a clear drop.
const LeastValidation = 16
