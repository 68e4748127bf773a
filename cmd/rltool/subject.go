package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

// A subject is the model that eval and ask talk to: a run's adapter, a plain model, or a server's.
type subject struct {
	trainer.Options
	command *cobra.Command
	flags   *pflag.FlagSet

	// run is empty and trained is nil unless the subject is a run.
	run     run.Dir
	trained *trainer.StoredRun
	// revision is that of the run's model, and dataSystem the system prompt that its data had.
	revision, dataSystem string
	setting              trainer.Setting
	tools                []rollout.Tool
	// worker, fleet and version are a local model's, while it is in use.
	worker  *worker.Worker
	fleet   *fleet.Fleet
	version int
	// adapter is the folder that is served, if any.
	adapter string
}

func newSubject(cmd *cobra.Command) *subject {
	f := cmd.Flags()
	s := &subject{Options: trainer.Defaults(), flags: f, command: cmd}
	serverFlags(f, &s.Options)
	sectionFlag(f, "models", &s.Models)
	modelFlags(f, &s.Options)
	agentFlags(f, &s.Options)
	return s
}

// choose takes the named run, or the newest if no model or server is named, and the options
// that it was trained with wherever no flag says otherwise.
func (s *subject) choose(name string) (err error) {
	if name == "" {
		newest, found := run.Newest()
		if !found || s.overChat() || s.flags.Changed("model") {
			return nil
		}
		name = string(newest)
	}
	if s.overChat() {
		return usage.Errorf("a run and a chat server both say which model to use; give one, or --server llama, vllm or sglang")
	}
	if s.trained, err = trainer.OpenRun(name); err != nil {
		return err
	}
	s.run, s.dataSystem = s.trained.Dir, s.trained.DataSystem
	inheritAgent(s.flags, &s.Options, s.trained.Options)
	if len(s.trained.Examples) == s.Shots {
		s.setting.Examples = s.trained.Examples
	}
	if s.Model == s.trained.Options.Model {
		s.revision = s.trained.ModelRevision
	}
	return nil
}

// history returns what the subject has been trained on. A model's folder may be that of a run too.
func (s *subject) history() (trainer.History, error) {
	if s.overChat() {
		return trainer.History{}, nil
	}
	return trainer.HistoryOf(string(s.run), s.Model)
}

func (s *subject) name() string {
	if s.run != "" {
		return string(s.run)
	}
	return s.Model
}

// overChat reports whether the model is behind a chat API, and not one that rltool loads.
func (s *subject) overChat() bool {
	return s.Models.Has(s.Server, s.Model) && !fleet.IsEngine(s.Server)
}

// use calls do with a runner on the subject, and stops any worker afterwards.
func (s *subject) use(ctx context.Context, show *display.Display, do func(context.Context, rollout.Runner) error) error {
	defer show.Clear()
	if s.Concurrency < 0 || s.Concurrency == 0 && s.flags.Changed("concurrency") {
		return usage.Errorf("--concurrency must be 1 or more")
	}
	if s.trained != nil {
		if err := s.trained.CheckTrust(s.Options, s.flags.Changed); err != nil {
			return err
		}
		s.setting.Private = append(s.setting.Private, s.trained.Options.DataPaths()...)
	}
	if err := s.findExamples(ctx); err != nil {
		return err
	}
	s.setting.Progress = show.Out()
	runner, err := s.Runner(ctx, s.setting)
	if err != nil {
		return err
	}
	defer runner.Agent.(io.Closer).Close()
	s.tools = runner.Agent.(*assembly.Agent).Tools
	noteUnusedLimits(s.command, s.Options, s.tools, s.run != "")
	if !s.overChat() {
		return s.load(ctx, show, func(ctx context.Context) error {
			runner.Policy, runner.Concurrency = s.fleet, cmp.Or(s.Concurrency, s.fleet.Concurrency())
			return do(ctx, runner)
		})
	}
	chain, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer chain.Close()
	runner.Policy, runner.Concurrency = chain, cmp.Or(s.Concurrency, 32)
	return do(ctx, runner)
}

// findExamples takes those of --shots from the training problems of the run, or else of the data.
func (s *subject) findExamples(ctx context.Context) error {
	if s.Shots <= 0 || s.setting.Examples != nil {
		return nil
	}
	o := s.Options
	o.Split, o.NoEval = "", true
	if s.run != "" && !s.flags.Changed("data") {
		o = s.trained.Options
	}
	o.Shots, o.Limit = s.Shots, 0
	past, err := s.history()
	if err != nil {
		return err
	}
	data, err := o.Load(ctx, true, past)
	if err == nil {
		s.setting.Examples, _, err = o.Examples(data.Train)
	}
	return err
}

// load calls do while the worker, or the engine that --server names, serves the subject.
func (s *subject) load(ctx context.Context, show *display.Display, do func(context.Context) error) (err error) {
	servers := fleet.Config{Server: s.Server, Args: s.ServerArgs, MaxTokens: s.MaxTokens, Timeout: s.Timeout, Proves: s.Server != "", Log: io.Discard}
	if err := cmp.Or(s.workerConfig().Check(), servers.Check()); err != nil {
		return err
	}
	if s.run != "" {
		if s.adapter, s.version, err = s.run.Adapter(); err != nil {
			return err
		}
		if show.Printf("Using the run %s", s.run); s.adapter == "" {
			show.Notice("It made no update, so this is its base model.")
		}
	}
	if s.worker, ctx, err = worker.Start(ctx, s.workerConfig(), show, io.Discard); err != nil {
		return err
	}
	defer s.worker.Stop()
	if s.worker.NoticeTools(show, s.Tools); servers.Proves {
		if s.run != "" && s.trained.Options.LoRARank == 0 {
			return usage.Errorf("the run trained all weights, so give --model %s in its place", s.adapter)
		}
		if servers.Rank, err = s.worker.StartScorer(ctx, s.adapter); err != nil {
			return err
		}
		if servers.Folder, err = os.MkdirTemp("", "rltool-"); err != nil {
			return err
		}
		defer os.RemoveAll(servers.Folder)
	}
	if s.fleet, err = fleet.Open(ctx, servers, s.worker, show); err != nil {
		return s.worker.Explain(ctx, err)
	}
	defer s.fleet.Close()
	if err = s.fleet.Serve(ctx, s.adapter, s.version); err == nil {
		err = do(ctx)
	}
	return s.worker.Explain(ctx, err)
}

func (s *subject) workerConfig() worker.Config {
	return worker.Config{
		Model: s.Model, Revision: s.revision, Python: s.Python, Device: s.Device, Precision: s.Precision, Quant: s.Quant, MemoryGB: s.Memory,
		TrustRemoteCode: s.TrustRemoteCode, Timeout: s.Timeout, LearnsOnly: s.Server != "",
	}
}

// connect returns the model behind a chat API. It takes a server's only one, unless --model names one.
func (s *subject) connect(ctx context.Context) (*models.Chain, error) {
	choice := models.Choice{Server: s.Server, KeyEnv: s.KeyEnv, KeyFlag: "--key-env"}
	if s.flags.Changed("model") {
		choice.Model = s.Model
	}
	chain, err := models.Open(ctx, s.Models, choice, models.Patience{RetryFor: 10 * time.Second, Timeout: s.Timeout}, true)
	if err == nil {
		s.Model = chain.Name
	}
	return chain, err
}
