package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/scores"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

// An evaluation runs a subject on sets of problems, and keeps each episode in a folder as it ends.
type evaluation struct {
	*subject
	sources     sourceList
	temperature float64
	noGold      bool
	show        *display.Display
	// retriesErrors leaves it unfinished for as long as any episode has failed that may yet succeed.
	retriesErrors bool
	// past is what the subject was trained on, and notices are about the data.
	past    trainer.History
	notices []string
}

// evaluate returns a result also where too many episodes failed.
func (e *evaluation) evaluate(ctx context.Context) (result *evalResult, err error) {
	sets, err := e.readSets(ctx)
	if err != nil {
		return nil, err
	}
	err = e.use(ctx, e.show, func(ctx context.Context, runner rollout.Runner) (err error) {
		_, benchmark := benchmarkOf(e.Data)
		if benchmark == "" && !e.overChat() && e.worker.Device != "cuda" && !e.flags.Changed("eval-limit") && e.Limit == 0 {
			e.EvalLimit = 300
		}
		result, err = e.score(ctx, runner, sets, "Scoring", func(folder *scores.Folder, result *evalResult) error {
			return e.finishBenchmark(ctx, runner, sets, folder, result)
		})
		return err
	})
	return result, err
}

// score runs the episodes that the folder lacks. The evaluation stays unfinished until finish has ended well too.
func (e *evaluation) score(ctx context.Context, runner rollout.Runner, sets [][]dataset.Problem, label string, finish func(*scores.Folder, *evalResult) error) (result *evalResult, err error) {
	tasks, sources := e.tasks(sets)
	settings, err := e.settings(ctx, tasks)
	if err != nil {
		return nil, err
	}
	folder, err := scores.Open(e.Out, settings)
	if err != nil {
		return nil, err
	}
	if folder.Changed != nil {
		e.show.Printf("Starting anew, since there has been a change of %s", strings.Join(folder.Changed, ", "))
	}
	var pending []rollout.Task
	var places []int
	for i, task := range tasks {
		if _, done := folder.Entries[i]; !done {
			pending, places = append(pending, task), append(places, i)
		}
	}
	if len(folder.Entries) > 0 {
		e.show.Printf("Continuing %s, which has %d of %d episodes", folder.Dir, len(folder.Entries), len(tasks))
	}
	runner.Progress, runner.Sampling.Temperature, runner.Earlier = e.show.Counter(label), e.temperature, len(folder.Entries)
	grader := reward.NewGrader(reward.Options{Benchmarks: catalog.Standard().Graders(), Python: e.Python, Progress: e.show.Out()})
	defer grader.Close()
	failure := eval.Run(ctx, runner, grader, pending, func(i int, o eval.Outcome) error {
		return folder.Add(scores.Entry{Task: places[i], Data: sources[places[i]], TrainedOn: e.past.Trained.Has(o.Problem), Outcome: o})
	})
	if failure == nil || errors.As(failure, new(*rollout.FailureError)) {
		result = e.result(folder, failure == nil)
	}
	if failure == nil {
		failure = finish(folder, result)
	}
	if failure != nil {
		e.show.Printf("The episodes so far are in %s. The same command continues from there.", folder.Dir)
		return result, errors.Join(failure, folder.Close(nil))
	}
	outage := func(entry scores.Entry) bool { return entry.Error != "" && !entry.Refused }
	if e.retriesErrors && slices.ContainsFunc(folder.Sorted(), outage) {
		e.show.Printf("The same command, with --force if it wrote a file, asks again for only the episodes that failed.")
		return result, folder.Close(nil)
	}
	return result, folder.Close(result)
}

// settings returns all that the episodes depend on: by name, and then by content.
func (e *evaluation) settings(ctx context.Context, tasks []rollout.Task) (scores.Settings, error) {
	problems := digest.New(ctx, tasks)
	contents := e.AgentSetup(ctx, e.tools, e.setting.Examples)
	if e.overChat() {
		contents["model"] = digest.New(ctx, e.Models.Answering(e.Model)).String()
	} else {
		maps.Copy(contents, e.ModelSetup(ctx, e.worker))
		contents["adapter"] = digest.New(ctx).Model(e.adapter).String()
	}
	return scores.Settings{
		Model: e.name(), PolicyVersion: e.version, Base: e.Model, Server: e.Server, Precision: e.Precision, Quant: e.Quant,
		Data: e.Data, Problems: problems.String(),
		Agent: e.Agent, Tools: e.Tools, System: e.System, MaxTokens: e.MaxTokens, MaxTurns: e.MaxTurns, Think: e.Think,
		Setup: scores.SetupDigest(e.Options), Contents: contents,
		Temperature: e.temperature, Gen: e.Gen, Seed: e.Seed,
	}, context.Cause(ctx)
}

func (e *evaluation) result(folder *scores.Folder, warn bool) *evalResult {
	entries := folder.Sorted()
	result := &evalResult{Model: scores.Answerer(e.name(), entries), Data: e.Data, Out: string(folder.Dir), Report: eval.NewReport(scores.Outcomes(entries, ""))}
	result.TrainedOn, result.Notices = scores.TrainedOn(entries, ""), e.notices
	result.Ungraded = !slices.ContainsFunc(entries, func(entry scores.Entry) bool { return entry.Problem.Gold != "" })
	for _, data := range e.sources {
		if len(e.sources) > 1 {
			result.Sets = append(result.Sets, evalResult{
				Model: result.Model, Data: data,
				Report: eval.NewReport(scores.Outcomes(entries, data)), TrainedOn: scores.TrainedOn(entries, data),
			})
		}
	}
	if i := slices.IndexFunc(entries, func(entry scores.Entry) bool { return entry.Error != "" }); i >= 0 && warn {
		e.show.Notice(fmt.Sprintf("%d episodes failed, and are left out of the score. One error: %s", result.Errors, entries[i].Error))
	}
	if slices.ContainsFunc(entries, trimmed) {
		e.show.Notice("In some episodes the server's count of prompt tokens stopped growing, so it may be dropping the start of the conversation. Raise its context length.")
	}
	return result
}

func trimmed(entry scores.Entry) bool {
	return slices.ContainsFunc(entry.Turns, func(turn rollout.Turn) bool {
		return turn.Parent >= 0 && turn.PromptTokens > 0 && turn.PromptTokens <= entry.Turns[turn.Parent].PromptTokens
	})
}
