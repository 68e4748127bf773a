package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
)

// An external is something outside rltool that an option names: a program, a server, a folder for a tool, or a secret.
type external struct{ Flag, What string }

// externals lists all that the options could run, reach or hand out.
func externals(o *config.Options) (named []external) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				named = append(named, external{flag, value})
			}
		}
	}
	if config.IsProgram(o.Agent) {
		add("agent", o.Agent)
	}
	add("agents", innerPrograms(o)...)
	for _, source := range catalog.Standard().Tools(o.Commands).Sources(o.Tools) {
		if command, declared := o.Commands[source.Item]; declared {
			add("commands", command.Run)
		} else if source.Program != nil || source.Argument != "" {
			add("tools", source.Item)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Models)) {
		add("models", strings.TrimSuffix(o.Models[name].Server+" with $"+o.Models[name].KeyEnv, " with $"))
	}
	add("reward", reward.Items(o.Reward, "py", "cmd")...)
	add("teacher", o.TeacherURL())
	add("metric", reward.Items(o.Metric, "py", "cmd")...)
	for _, option := range config.With(config.External) {
		switch value := option.Value(o).(type) {
		case string:
			add(option.Name, value)
		case []string:
			add(option.Name, value...)
		}
	}
	if strings.Contains(o.Report, "wandb") {
		add("report", "wandb")
	}
	if o.TrustRemoteCode {
		add("trust-remote-code", "the code of "+o.Model)
	}
	return named
}

// innerPrograms returns the programs that the config file's agents name.
func innerPrograms(o *config.Options) (programs []string) {
	for _, name := range slices.Sorted(maps.Keys(o.Agents)) {
		for _, inner := range o.Agents[name].Inner() {
			if config.IsProgram(inner) {
				programs = append(programs, inner)
			}
		}
	}
	return programs
}

// Sign shows, in a description that names anything external, that this user has done so on this machine.
func Sign(d *run.Description) {
	if externals(&d.Options) != nil {
		d.Signature = secret.Sign(signedPart(d))
	}
}

// signedPart has the folders too, since they decide where a moved run's programs are looked for.
func signedPart(d *run.Description) any {
	named := externals(&d.Options)
	// A stored signature must outlast any change in the order in which options are declared.
	slices.SortStableFunc(named, func(a, b external) int { return strings.Compare(a.Flag, b.Flag) })
	return []any{named, d.Folder, d.Project}
}

// CheckTrust refuses options that take a program, a server or a secret from another's run, unless the user consents.
// What the user has given, by its flag's name, is the user's own.
func (r *Run) CheckTrust(o config.Options, given config.Given) error {
	if r.own || o.TrustRun {
		return nil
	}
	// A command of the run's is its own too when the user picks it, by a name that says nothing.
	stored := externals(&r.Options)
	for _, command := range r.Options.Commands {
		stored = append(stored, external{"commands", command.Run})
	}
	var list strings.Builder
	for _, named := range externals(&o) {
		if slices.Contains(stored, named) && !given(named.Flag) {
			fmt.Fprintf(&list, "\n  %s: %q", named.Flag, named.What)
		}
	}
	if list.Len() == 0 {
		return nil
	}
	return usage.Errorf("%s names programs, servers or secrets, and nothing shows that you made it on this machine:"+
		"%s\nIf you trust these, add --trust-run", r.Dir, &list)
}
