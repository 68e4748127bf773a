package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/session"
)

// optionFlags adds a flag for each option that a command takes, and returns the options that they set.
// name is the command's whole name, such as "data build".
func optionFlags(cmd *cobra.Command, name string) *config.Options {
	o := new(config.DefaultsOf(name))
	toolKinds := strings.Join(catalog.Standard().Tools(nil).Kinds(), ", ")
	for _, option := range config.All {
		if option.TakenBy(name) {
			help := strings.Replace(option.HelpIn(name), config.ToolKinds, toolKinds, 1)
			addFlag(cmd.Flags(), option.Name, help, option.Pointer(o))
		}
	}
	return o
}

// addFlag adds a flag that sets a field. The field's present value is the flag's default.
func addFlag(f *pflag.FlagSet, name, help string, field any) {
	switch p := field.(type) {
	case *string:
		f.StringVar(p, name, *p, help)
	case *[]string:
		f.StringSliceVar(p, name, *p, help)
	case *bool:
		f.BoolVar(p, name, *p, help)
	case *int:
		f.IntVar(p, name, *p, help)
	case *uint64:
		f.Uint64Var(p, name, *p, help)
	case *float64:
		f.Float64Var(p, name, *p, help)
	case *time.Duration:
		f.DurationVar(p, name, *p, help)
	default:
		f.Var(&section{field: field}, name, help)
		f.Lookup(name).Hidden = true
	}
}

// newSession is called once the flags have been parsed.
func newSession(cmd *cobra.Command, o *config.Options) *session.Session {
	return session.New(*o, cmd.Flags().Changed, cmd.ErrOrStderr())
}

// refuseZeros refuses a 0 given for a flag whose zero stands for "use the default".
func refuseZeros(f *pflag.FlagSet) error {
	for _, name := range config.Names(config.ZeroIsDefault) {
		if f.Changed(name) && f.Lookup(name).Value.String() == "0" {
			return usage.Errorf("--%s 0 is out of range; use a number above 0, or leave it out", name)
		}
	}
	return nil
}

func jsonFlag(f *pflag.FlagSet) *bool { return f.Bool("json", false, "print the result as JSON") }

// optionalArgument returns the only argument, or "".
func optionalArgument(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
