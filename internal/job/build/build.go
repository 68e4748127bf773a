// Package build finds the problems of an SFT or RL set, and the replies that it teaches.
package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// A Builder makes a set of a session's data. The replies are the data's own, unless a run or a model gives them.
type Builder struct {
	*session.Session
	// FromRun names a run whose correct training episodes are kept.
	FromRun string
	// Toolformer lets the model propose calls within the data's solutions.
	Toolformer bool

	// worldTools are those that the episodes of FromRun were offered, if they acted in an environment.
	worldTools string
}

// AsksTeacher reports whether the replies are a model's correct episodes.
func (b *Builder) AsksTeacher() bool {
	return !b.Toolformer && (b.Options.Server != "" || b.Given("model"))
}

// EmptySet checks the options against a format, which may be empty, and returns a set that has no problems yet.
func (b *Builder) EmptySet(format string) (dataset.Set, error) {
	o := &b.Options
	if o.Agent == "tool" && o.Env == "" || b.Toolformer {
		o.Tools = cmp.Or(o.Tools, "calculator")
	}
	makesReplies := b.FromRun != "" || b.AsksTeacher() || o.Tools != ""
	var err error
	switch {
	case makesReplies && format != "" && format != "sft":
		err = usage.Errorf("--format %s holds no agent's replies; use --format sft", format)
	case b.FromRun != "" && (o.Data != "" || o.Tools != "" || b.AsksTeacher()):
		err = usage.Errorf("--from-run brings its own problems, tools and replies; " +
			"leave out --data, --tools, --toolformer, --server and --model")
	case o.Env != "" && !b.AsksTeacher():
		err = usage.Errorf("--env is for a model that acts in it; give --server or --model, or leave --env out, " +
			"as --from-run brings its run's own")
	case b.FromRun == "" && !b.AsksTeacher() && o.Tools != "" && !strings.Contains(o.Tools, "calculator"):
		err = usage.Errorf("without a model that answers, only calls of calculator can be made; " +
			"add it to --tools, or give --server or --model")
	case b.Toolformer && o.Models.Has(o.OtherServer(), o.Model):
		err = usage.Errorf("--toolformer measures a loss, which a server does not give; use --model")
	case o.Gen < 1 || o.Gen > 1 && !b.AsksTeacher():
		err = usage.Errorf("--gen must be 1 or more, and needs --server or --model")
	default:
		err = catalog.Standard().Tools(o.Commands).Check(o.Tools)
	}
	if makesReplies {
		format = "sft"
	}
	return dataset.Set{Format: cmp.Or(format, "rl")}, err
}

// Inputs returns the files and folders that the build reads.
func (b *Builder) Inputs() []string {
	paths := session.DataPaths(&b.Options)
	if ref, err := run.Locate(b.FromRun); b.FromRun != "" && err == nil {
		paths = append(paths, string(ref.Dir))
	}
	return paths
}

// Build fills the set, and hands it to save.
func (b *Builder) Build(ctx context.Context, set dataset.Set, save func(dataset.Set) error) (err error) {
	finish := func(problems []dataset.Problem) error {
		tools, err := b.ListTools(ctx)
		if err != nil {
			return err
		}
		set.Problems = problems
		set.System = b.Options.System
		set.Tools = demo.Offers(tools)
		if b.worldTools != "" {
			set.Tools = b.worldTools
		}
		set.ForWorlds = b.Options.Env != "" || b.Options.User != ""
		set.KeepGolds = b.FromRun != "" || b.AsksTeacher()
		return save(set)
	}
	var problems []dataset.Problem
	if b.FromRun == "" {
		if problems, err = b.read(ctx, &set); err != nil {
			return err
		}
	}
	switch {
	case b.FromRun != "":
		problems, err = b.episodesOfRun()
	case b.AsksTeacher():
		return b.askTeacher(ctx, problems, finish)
	case b.Toolformer:
		problems, err = b.proposeCalls(ctx, problems)
	case b.Options.Tools != "":
		problems, err = b.callsFromNotes(ctx, problems)
	}
	if err != nil {
		return err
	}
	return finish(problems)
}

// read returns the data's problems, and names their source in the set.
func (b *Builder) read(ctx context.Context, set *dataset.Set) ([]dataset.Problem, error) {
	o := &b.Options
	ownReplies := (set.Format == "sft" || set.Format == "alpaca") && !b.AsksTeacher()
	source, problems, err := b.OpenSplit(ctx, dataset.Train, session.GoldRule(ownReplies || o.Env != ""))
	if err != nil {
		return nil, err
	}
	bare := func(p dataset.Problem) bool { return p.Gold == "" && p.Solution == "" && p.Work == nil }
	if o.Env == "" && slices.ContainsFunc(problems, bare) {
		_, err := session.OpenSource(ctx, o, o.Data, session.GoldRequired) // says what is lacking, and where
		return nil, err
	}
	if ownReplies {
		if problems, err = b.withReplies(problems); err != nil {
			return nil, err
		}
	}
	o.Data = source.Name
	set.Source = source.Name
	if source.Name == "gsm8k" {
		set.Source = "openai/gsm8k" // the name that verl has a reward for
	}
	return dataset.First(problems, o.Limit), nil
}

// withReplies leaves out the problems that have the start of a reply and not its rest.
func (b *Builder) withReplies(all []dataset.Problem) ([]dataset.Problem, error) {
	const reason = "a prefill, which is the start of a reply, and no completion that goes on from it"
	kept := slices.DeleteFunc(slices.Clone(all), func(p dataset.Problem) bool { return p.Demonstration() == nil })
	if len(kept) == 0 {
		return nil, usage.Errorf("there is nothing to teach: each row has %s; "+
			"add a completion column, or use --format rl", reason)
	}
	if len(kept) < len(all) {
		b.Show.Notice(fmt.Sprintf("Left out %d rows that have %s.", len(all)-len(kept), reason))
	}
	if slices.ContainsFunc(kept, func(p dataset.Problem) bool { return p.Prefill != "" }) {
		b.Show.Notice(`A reply begins with its row's "prefill". ` +
			`rltool does not train on that part, and other trainers may.`)
	}
	return kept, nil
}
