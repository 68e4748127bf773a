package trainer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/reward"
)

// An external is something outside rltool that an option names: a program, a server, a folder for a tool, or a secret.
type external struct{ Flag, What string }

// externals lists all that the options could run, reach or hand out.
func (o *Options) externals() (named []external) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				named = append(named, external{flag, value})
			}
		}
	}
	if program.Is(o.Agent) {
		add("agent", o.Agent)
	}
	add("agents", o.innerPrograms()...)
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
	add("pass-env", o.PassEnv...)
	add("python", o.Python)
	add("server", o.Server)
	add("server-args", o.ServerArgs)
	add("key-env", o.KeyEnv)
	add("judge-server", o.JudgeServer)
	add("judge-key-env", o.JudgeKeyEnv)
	add("learner", o.Learner)
	if strings.Contains(o.Report, "wandb") {
		add("report", "wandb")
	}
	if o.TrustRemoteCode {
		add("trust-remote-code", "the code of "+o.Model)
	}
	return named
}

// innerPrograms returns the programs that the config file's agents name.
func (o *Options) innerPrograms() (programs []string) {
	for _, name := range slices.Sorted(maps.Keys(o.Agents)) {
		programs = append(programs, slices.DeleteFunc(o.Agents[name].Inner(), func(inner string) bool { return !program.Is(inner) })...)
	}
	return programs
}

// signed is what the signature covers. The folders are in it since they decide where a moved run's programs are looked for.
func (d *description) signed() any { return []any{d.Options.externals(), d.Folder, d.Project} }

// CheckTrust refuses options that take a program, a server or a secret from somebody else's run, unless the user consents.
// What the user has given, by its flag's name, is the user's own.
func (r *StoredRun) CheckTrust(o Options, given func(flag string) bool) error {
	if r.own || o.TrustRun {
		return nil
	}
	// A command of the run's is its own too when the user picks it, by a name that says nothing.
	stored := r.Options.externals()
	for _, command := range r.Options.Commands {
		stored = append(stored, external{"commands", command.Run})
	}
	var list strings.Builder
	for _, named := range o.externals() {
		if slices.Contains(stored, named) && !given(named.Flag) {
			fmt.Fprintf(&list, "\n  %s: %q", named.Flag, named.What)
		}
	}
	if list.Len() == 0 {
		return nil
	}
	return usage.Errorf("%s names programs, servers or secrets, and nothing shows that you made it on this machine:%s\nIf you trust these, add --trust-run", r.Dir, &list)
}
