package reward

import (
	"cmp"
	"strconv"

	"github.com/rltool/rltool/internal/base/usage"
)

// A kind is a reward that --reward can name. It has either plain or parse.
type kind struct {
	name string
	// plain makes one that takes nothing but a weight.
	plain func(Options) Reward
	// parse makes one of what follows its colon, and forms show what that may be.
	parse func(argument string, options Options) (Part, error)
	forms []string
}

// kinds lists all rewards. The parser, the help and the model card go by it.
var kinds = []kind{
	{name: "accuracy", plain: func(Options) Reward { return Accuracy() }},
	{name: "length", parse: lengthPart},
	{name: "step", plain: func(Options) Reward { return Step() }},
	{name: "overlong", plain: func(o Options) Reward { return overlong(o.MaxTokens) }},
	{name: "f1", plain: func(Options) Reward { return byMatch{tokenF1{}} }},
	{name: "json", plain: func(Options) Reward { return byMatch{jsonFields{}} }},
	{name: "schema", parse: schemaPart, forms: []string{"schema", "schema:FILE"}},
	{name: "label", parse: labelPart, forms: []string{"label", "label:A|B|C"}},
	{name: "tolerance", parse: tolerancePart, forms: []string{"tolerance:N", "tolerance:N%"}},
	{name: "tests", plain: Tests},
	{name: "agent", plain: func(Options) Reward { return noted(ownReward) }},
	{name: "env", plain: func(Options) Reward { return Env() }},
	{name: "guard", plain: func(Options) Reward { return noted(guardReward) }},
	{name: "safety", plain: func(Options) Reward { return noted(safetyReward) }},
	{name: "format", parse: formatPart, forms: []string{"format", "format:REGEX"}},
	{name: "judge", parse: judgePart, forms: []string{"judge", "judge:group"}},
	{name: "model", parse: modelPart, forms: []string{"model:RUN", "model:NAME"}},
	{name: "teacher", parse: teacherPart},
	{name: "py", parse: pythonPart, forms: []string{"py:FILE:FUNCTION", "py:MODULE:FUNCTION"}},
	{name: "cmd", parse: commandPart, forms: []string{"cmd:PROGRAM"}},
}

// Kinds lists the rewards' names.
func Kinds() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// Forms lists the ways in which a list may name a reward.
func Forms() (forms []string) {
	for _, k := range kinds {
		if k.forms == nil {
			forms = append(forms, k.name)
		}
		forms = append(forms, k.forms...)
	}
	return forms
}

func (k kind) part(argument string, options Options) (Part, error) {
	if k.parse != nil {
		return k.parse(argument, options)
	}
	if argument != "" {
		return Part{}, usage.Errorf("the reward %s takes only a weight, as in %[1]s=0.5", k.name)
	}
	return Part{Name: k.name, Reward: k.plain(options)}, nil
}

func lengthPart(argument string, o Options) (Part, error) {
	limit, err := strconv.Atoi(cmp.Or(argument, strconv.Itoa(o.MaxTokens)))
	if argument != "" && (err != nil || limit < 1) {
		return Part{}, usage.Errorf("the reward length takes only a weight, as in length=0.5, " +
			"or also the tokens at which it reaches 0, as in length:300=0.5")
	}
	return Part{Name: "length", Reward: Length(limit)}, nil
}
