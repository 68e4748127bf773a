package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/job/doctor"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

type checkup struct {
	OK       bool              `json:"ok"`
	Checks   []doctor.Check    `json:"checks"`
	Forecast *trainer.Forecast `json:"forecast,omitempty"`
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the machine or a server, and forecast a run",
		Long: `Check Python, device, memory, disk and model, or else a --server, and say how to mend each fault.

Given flags of train, it also takes two real steps and forecasts the run: its time, its memory,
and whether it will learn. Nothing is kept. It exits with 1 if it finds a fault.`,
		Example: "  rltool doctor\n  rltool doctor --data wordmath --steps 20\n  rltool doctor --server http://localhost:8000 --data problems.csv",
		Args:    arguments(0, 0),
	}
	f := cmd.Flags()
	s := &subject{Options: trainer.Defaults(), flags: f, command: cmd}
	trainFlags(f, &s.Options)
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := completeOptions(cmd, &s.Options); err != nil {
			return err
		}
		c, err := s.examine(cmd)
		if err = cmp.Or(cmd.Context().Err(), err); err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), c)
		} else {
			printCheckup(cmd.OutOrStdout(), c)
		}
		if !c.OK {
			return errors.New("doctor found a fault")
		}
		return err
	}
	return cmd
}

// describesRun reports whether a flag says more than where to run.
func describesRun(f *pflag.FlagSet) (does bool) {
	f.Visit(func(flag *pflag.Flag) {
		does = does || !slices.Contains([]string{"json", "server", "key-env", "model", "python", "device", "timeout", "trust-remote-code"}, flag.Name)
	})
	return does
}

func (s *subject) examine(cmd *cobra.Command) (c checkup, err error) {
	ctx, progress := cmd.Context(), cmd.ErrOrStderr()
	show := display.New(progress)
	defer show.Clear()
	var cannotTrain error
	if s.overChat() {
		_, cannotTrain = fleet.Examine(ctx, s.Server, s.KeyEnv)
	}
	// A run is rehearsed on a server that can train. On any other, episodes are only sampled.
	options, chats := s.Options, s.overChat() && (cannotTrain != nil || !describesRun(s.flags))
	if takeServedModel(ctx, s.flags, &options); chats {
		noteUnused(cmd, "is for a model that rltool loads, and this one is a server's", loadingFlagNames...)
		options.Model, options.Server = trainer.Defaults().Model, "" // a server's name for its model need not be one that could be loaded
	}
	var job *trainer.Job
	if describesRun(s.flags) {
		job, err = trainer.Prepare(ctx, options, progress)
	} else if !chats {
		err = cmp.Or(s.workerConfig().Check(), fleet.Config{Server: s.Server, KeyEnv: s.KeyEnv}.Check())
	}
	if err != nil {
		return c, err
	}
	if job != nil {
		noteUnusedInJob(cmd, options, job)
	}
	show.Status("Checking")
	var policy rollout.Policy
	if chats {
		chain, err := s.connect(ctx)
		if usage.Is(err) {
			return c, err
		}
		defer chain.Close()
		if policy = chain; err == nil {
			hello := rollout.Request{Messages: []rollout.Message{{Role: rollout.RoleUser, Content: "Hello"}}}
			_, err = policy.Sample(ctx, rollout.Call{Request: hello, Sampling: rollout.Sampling{MaxTokens: 8}})
		}
		c.Checks = []doctor.Check{s.serverCheck(err, cannotTrain)}
	} else if s.Model, c.Checks = options.Model, doctor.Disk(s.Out); s.Learner == "" && !s.FSDP { // only their own workers can tell what fits
		c.Checks = append(c.Checks, doctor.Worker(ctx, s.workerConfig(), func(status string) { show.Printf("%s", status) })...)
	}
	if c.OK = !slices.ContainsFunc(c.Checks, func(c doctor.Check) bool { return c.Status == doctor.Fault }); !c.OK || job == nil {
		return c, nil
	}
	show.Clear()
	job.Runner.Policy, job.Runner.Concurrency = policy, 32
	forecast, err := job.Forecast(ctx)
	if err != nil {
		forecast.Fault = err.Error()
	}
	c.Forecast, c.OK = &forecast, forecast.Fault == ""
	return c, nil
}

func (s *subject) serverCheck(err, cannotTrain error) doctor.Check {
	address := cmp.Or(s.Server, s.Models[s.Model].Server)
	check := doctor.Check{Name: "server", Status: doctor.OK, Found: s.Model + " answers at " + address}
	if err == nil {
		if cannotTrain != nil {
			check.Found += "; it can be scored, judge and teach, but not sample for train"
		}
		return check
	}
	check.Status, check.Found = doctor.Fault, err.Error()
	models := shellquote.Join("curl", strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1")+"/v1/models")
	switch {
	case strings.Contains(check.Found, "(HTTP 401)"), strings.Contains(check.Found, "(HTTP 403)"):
		check.Fix = "export SERVER_KEY=KEY, and give --key-env SERVER_KEY, or key_env in the config file"
	case strings.Contains(check.Found, "(HTTP "):
		check.Fix = "read the server's log, and give --model a name that this lists: " + models
	default:
		check.Fix = "start the server, and see that this answers: " + models
	}
	return check
}

func printCheckup(out io.Writer, c checkup) {
	line := func(status, name, text string) {
		fmt.Fprintf(out, "%-8s %-9s %s\n", status, name, strings.ReplaceAll(display.Plain(strings.TrimSpace(text)), "\n", "\n"+strings.Repeat(" ", 19)))
	}
	for _, check := range c.Checks {
		if line(check.Status, check.Name, check.Found); check.Fix != "" {
			line("", "fix", check.Fix)
		}
	}
	f := c.Forecast
	if f == nil {
		if c.OK {
			fmt.Fprintln(out, "\nTo forecast a run, add its flags, as in: rltool doctor --algo grpo --gen 4")
		}
		return
	}
	if fmt.Fprintln(out); f.Steps > 0 {
		line("forecast", "time", fmt.Sprintf("about %s for %d steps, scores included", display.Duration(time.Duration(f.Seconds*float64(time.Second))), f.Steps))
	}
	if f.MemoryGB > 0 {
		line("forecast", "memory", fmt.Sprintf("about %.1f GB", f.MemoryGB))
	}
	if f.Sampled != nil {
		line("forecast", "learning", fmt.Sprintf("%.0f%% of %d groups teach, and %.0f%% of their episodes are cut off\n%s",
			100*f.Useful, f.Groups, 100*f.Sampled.CutOff, classCounts(f.Sampled.Classes)))
	}
	for _, advice := range f.Advice {
		line(doctor.Warning, "run", advice)
	}
	if f.Fault != "" {
		line(doctor.Fault, "run", f.Fault)
	}
}
