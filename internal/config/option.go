package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
)

// An Option declares a field of [Options]. Flags, config files, the command reference, inheritance,
// the check on resuming, trust and the model card all follow from it.
type Option struct {
	// Name is the flag's. Without its hyphens it is also the field's, in any case.
	Name string
	// Help is empty for a section, which has a structure of its own and belongs in a config file.
	Help string
	// Default has the field's type, or is nil for its zero.
	Default any
	// Range bounds a whole number, unless it is zero.
	Range Range
	// Choices are what a shell offers.
	Choices []string
	// Commands are those that take it beside train and doctor, which take every option.
	Commands []string
	// Variants say how it differs in some of those.
	Variants map[string]Variant
	Roles    Role
}

// A Range includes both its ends.
type Range struct{ Least, Most int }

// A Variant is an option in one command. Its default holds only if it has one.
type Variant struct {
	Help    string
	Default any
}

// A Role is something that the rest of rltool has to know about an option.
type Role uint32

// The roles. An option that has none is fixed for the length of a run, and private.
const (
	// Inherited is taken from a run by a command that uses its result.
	Inherited Role = 1 << iota
	// InheritedWithData is taken from the run of --init, unless --data names other data.
	InheritedWithData
	// SuitsData is not inherited between a benchmark and other data, since a benchmark brings its own.
	SuitsData
	// Resumable says where a run runs and not what it does, so it may change on --resume.
	Resumable
	// Length says how long a run is, so a change on --resume extends the run.
	Length
	// Identity shapes an episode by its value. Under another one, stored episodes are not used, and compare warns.
	Identity
	// External names a program, a server or a secret, so another's run may set it only with --trust-run.
	External
	// Public may be published as it is. It can hold no path, host or key.
	Public
	// Path may be a file or a folder, and CommandLine may have some within it. They follow a project that has moved.
	Path
	CommandLine
	// ZeroIsDefault cannot be given as 0. Without a Default, 0 stands for one that depends on other options.
	ZeroIsDefault
	// Amount is a real number, finite and not below 0.
	Amount

	// The roles below say what an option is for. A command refuses it where that is not in use.

	// ForTraining is passed over in a config file by the other commands, so that one file serves them all.
	ForTraining
	// ForJudge is about the model that judges.
	ForJudge
	// ForReading says how to read a file of rows.
	ForReading
	// ForLoading is about a model that rltool itself loads.
	ForLoading
	// ForEpisodes shapes the episodes of a model that answers.
	ForEpisodes
	// ForAgent is about the agent around a model, which serve runs only with --a2a.
	ForAgent
	// ForCheckup says what doctor is to check. Any other option makes it forecast a run too.
	ForCheckup
)

// Has reports whether the option has any of the roles.
func (d Option) Has(roles Role) bool { return d.Roles&roles != 0 }

// TakenBy reports whether a command, such as "data build", has the option as a flag.
func (d Option) TakenBy(command string) bool {
	return command == "train" || command == "doctor" || slices.Contains(d.Commands, command)
}

// HelpIn returns what the option means in a command.
func (d Option) HelpIn(command string) string {
	if variant, differs := d.Variants[command]; differs {
		return variant.Help
	}
	return d.Help
}

// Key is the option's name in run.json.
func (d Option) Key() string { return strings.ReplaceAll(d.Name, "-", "_") }

// Pointer returns the address of the option's field.
func (d Option) Pointer(o *Options) any { return d.field(o).Addr().Interface() }

// Value returns the option's field.
func (d Option) Value(o *Options) any { return d.field(o).Interface() }

func (d Option) field(o *Options) reflect.Value {
	letters := strings.ReplaceAll(d.Name, "-", "")
	return reflect.ValueOf(o).Elem().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, letters) })
}

// With returns the options that have any of the roles.
func With(roles Role) []Option {
	return slices.DeleteFunc(slices.Clone(All), func(d Option) bool { return !d.Has(roles) })
}

// Names returns the names of the options that have any of the roles.
func Names(roles Role) (names []string) {
	for _, option := range With(roles) {
		names = append(names, option.Name)
	}
	return names
}

// Find returns the option of a name, or a zero one.
func Find(name string) Option {
	if i := slices.IndexFunc(All, func(d Option) bool { return d.Name == name }); i >= 0 {
		return All[i]
	}
	return Option{}
}

// Defaults returns the options of a bare "rltool train".
func Defaults() Options { return DefaultsOf("train") }

// DefaultsOf returns the options of a command that is given no flag.
func DefaultsOf(command string) Options {
	o := Options{ReadingRules: dataset.LatestRules}
	for _, option := range All {
		for _, value := range []any{option.Default, option.Variants[command].Default} {
			if value != nil {
				option.field(&o).Set(reflect.ValueOf(value))
			}
		}
	}
	return o
}
