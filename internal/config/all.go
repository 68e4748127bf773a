package config

import (
	"slices"
	"strings"
)

// All declares each option, in the order of a command's help. Each topic has a file of its own.
var All = slices.Concat(algorithmOptions, rewardOptions, dataOptions, agentOptions, modelOptions, placeOptions)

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
