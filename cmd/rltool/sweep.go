package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/sweep"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// sweepFlags are those that sweep has beside train's.
type sweepFlags struct {
	vary          []string
	sample, seeds int
	resume        string
	// varyInConfig is the config file's section, which --vary replaces.
	varyInConfig yaml.Node
}

// sweepKeys are a config file's for sweep alone. The other commands pass over them.
var sweepKeys = []string{"vary", "sample", "seeds"}

func sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep",
		Short: "Train several settings under several seeds, and say which differences are real",
		Long: `Train several settings under several seeds, and say which differences are real.

It takes train's options, and --vary makes the settings. They are ranked on validation problems,
and only the chosen one's held-out score is shown. With several GPUs, each takes a run at a time.`,
		Example: `  rltool sweep --data wordmath --steps 2 --vary lr=1e-5,1e-4 --seeds 2 --out sweeps/rate
  rltool sweep --resume sweeps/rate --seeds 3`,
		Args: arguments(0, 0),
	}
	var own sweepFlags
	f := cmd.Flags()
	f.StringArrayVar(&own.vary, "vary", nil, "an option and its values: lr=1e-5,1e-4, or a range for --sample, "+
		"as in kl=0..0.1 or lr=log:1e-6..1e-3. Repeat it for each option, and for each value that is a text")
	f.IntVar(&own.sample, "sample", 0, "settings to draw at random (default: the whole grid)")
	f.IntVar(&own.seeds, "seeds", 3, "runs of each setting, each with a seed of its own")
	f.StringVar(&own.resume, "resume", "", "a sweep to continue, with no other flag; --seeds may extend it")
	o := optionFlags(cmd, "train")
	f.Lookup("seed").Usage = "the first of the seeds, which also draws the settings of --sample"
	f.Lookup("out").Usage = "the sweep's folder; the same command continues it (default: a new one under sweeps/)"
	asJSON := jsonFlag(f)
	configFlag(cmd, func(keys configKeys) {
		own.varyInConfig = keys["vary"]
		delete(keys, "vary")
	})

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		host := sweep.Host{Parse: parseSetting, Show: display.New(cmd.ErrOrStderr()), TrustRun: o.TrustRun}
		proceed := own.start
		if own.resume != "" {
			proceed = own.resumeSweep
		}
		report, err := proceed(cmd, host, o)
		if err != nil {
			return err
		}
		if err := showSweep(cmd, report, *asJSON); err != nil || report.Failures == nil {
			return err
		}
		return fmt.Errorf("%d of the %d runs failed; mend the cause, and try them again with: rltool sweep --resume %s",
			len(report.Failures), report.Seeds*len(report.Settings), report.Sweep)
	}
	return cmd
}

func (own *sweepFlags) start(cmd *cobra.Command, host sweep.Host, o *config.Options) (sweep.Report, error) {
	f := cmd.Flags()
	if f.Changed("sample") && own.sample == 0 {
		return sweep.Report{}, usage.Errorf("--sample 0 draws nothing; leave it out for the whole grid")
	}
	space, err := own.space(f)
	if err != nil {
		return sweep.Report{}, err
	}
	plan := run.Sweep{Shared: givenValues(f), Seeds: own.seeds, FirstSeed: o.Seed}
	for name := range plan.Shared {
		if !space.Has(name) {
			continue
		}
		if isTyped(f, name) {
			return sweep.Report{}, usage.Errorf("--%s is both set and varied; leave one out", name)
		}
		delete(plan.Shared, name)
	}
	if plan.Settings, err = space.Settings(own.sample, o.Seed); err != nil {
		return sweep.Report{}, err
	}
	return sweep.Start(cmd.Context(), host, plan, o.Out)
}

func (own *sweepFlags) resumeSweep(cmd *cobra.Command, host sweep.Host, _ *config.Options) (sweep.Report, error) {
	const why = "is for a new sweep, and a resumed one keeps its settings, its seeds and its folder"
	if err := refuseUnused(cmd, why, "vary", "sample", "seed", "out"); err != nil {
		return sweep.Report{}, err
	}
	var seeds *int
	if cmd.Flags().Changed("seeds") {
		seeds = &own.seeds
	}
	return sweep.Resume(cmd.Context(), host, own.resume, givenValues(cmd.Flags()), seeds)
}

// space reads --vary, or else the config file's section, in which a flag fixes an option.
func (own *sweepFlags) space(f *pflag.FlagSet) (space sweep.Space, err error) {
	for _, item := range own.vary {
		name, values, found := strings.Cut(item, "=")
		if !found {
			return nil, usage.Errorf("--vary %s has no values; write it as in lr=1e-5,1e-4", item)
		}
		if err := space.Add(name, values); err != nil {
			return nil, fmt.Errorf("--vary: %w", err)
		}
	}
	section := own.varyInConfig
	if own.vary != nil || section.IsZero() {
		return space, nil
	}
	if section.Kind != yaml.MappingNode {
		return nil, usage.Errorf(`--config, line %d: vary must hold lines such as "lr: [1e-5, 1e-4]"`, section.Line)
	}
	for pair := range slices.Chunk(section.Content, 2) {
		name := strings.ReplaceAll(pair[0].Value, "_", "-")
		if isTyped(f, name) {
			continue
		}
		if err := addFromConfig(&space, name, pair[1]); err != nil {
			return nil, usage.Errorf("--config, line %d: %w", pair[0].Line, err)
		}
	}
	return space, nil
}

func addFromConfig(space *sweep.Space, name string, node *yaml.Node) error {
	values := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		values = node.Content
	}
	if len(values) == 0 {
		return usage.Errorf("%s has no values; list two or more", name)
	}
	for _, value := range values {
		// A value is written as it would be outside the section, so the config file's own reader makes it text.
		f := pflag.NewFlagSet(name, pflag.ContinueOnError)
		f.String(name, "", "")
		if config.Find(name).IsSection() {
			f = trainCommand().Flags()
		}
		if err := setFromConfig(f, name, *value); err != nil {
			return err
		}
		if err := space.Add(name, f.Lookup(name).Value.String()); err != nil {
			return err
		}
	}
	return nil
}

// isTyped reports whether a flag is on the command line, and not only in the config file.
func isTyped(f *pflag.FlagSet, name string) bool {
	return f.Changed(name) && f.Lookup(name).Annotations[fromConfig] == nil
}

// givenValues returns the options that the user has set, but not those that a sweep gives each run itself.
func givenValues(f *pflag.FlagSet) run.Values {
	values := run.Values{}
	for _, option := range config.All {
		if !f.Changed(option.Name) || slices.Contains(run.NotInValues, option.Name) {
			continue
		}
		value := f.Lookup(option.Name).Value
		values[option.Name] = value.String()
		if list, isList := value.(pflag.SliceValue); isList {
			values[option.Name] = strings.Join(list.GetSlice(), ",")
		}
	}
	return values
}

// parseSetting does with a setting's options what train will do with its config file.
func parseSetting(values run.Values, progress io.Writer) (*session.Session, error) {
	cmd := &cobra.Command{}
	cmd.SetErr(progress)
	o := optionFlags(cmd, "train")
	f := cmd.Flags()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := cmp.Or(f.Set(name, values[name]), f.SetAnnotation(name, fromConfig, []string{"true"})); err != nil {
			return nil, usage.Errorf("%w", err)
		}
	}
	return trainingSession(cmd, o)
}
