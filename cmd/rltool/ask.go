package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
)

func askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask [QUESTION]",
		Short: "Run an agent once and print what it did, or chat with it",
		Long: `Run an agent once and print what it did, or without a question chat with it.

In an environment it plays one episode, and needs no question.

Without --run, --model or --server it asks the newest run, or else the default model.`,
		Example: `  rltool ask "What is 48213 * 977?" --tools calculator
  rltool ask "Name a prime above 90." --server http://localhost:8000
  rltool ask --run runs/mine`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	runName := f.String("run", "", "the run whose adapter answers")
	row := f.String("row", "", "the problem's columns, as JSON, for an environment, a tool or a simulated user")
	o := optionFlags(cmd, "ask")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && strings.TrimSpace(args[0]) == "" {
			return usage.Errorf("the question is empty")
		}
		s := newSession(cmd, o)
		if err := s.ChooseRun(*runName); err != nil {
			return err
		}
		if err := cmp.Or(checkModelFlags(cmd, s), checkExamplesFlag(cmd, &s.Options)); err != nil {
			return err
		}
		problem, err := askedProblem(s, optionalArgument(args), *row)
		if err != nil {
			return err
		}
		s.NoteUnused("is for several episodes at once, and ask runs one", "concurrency")
		typed := bufio.NewReader(cmd.InOrStdin())
		s.Setting.Ask = approver(typed, cmd.ErrOrStderr())
		s.Setting.Keeps = true
		return s.Use(cmd.Context(), func(ctx context.Context, runner rollout.Runner) error {
			runner.System = s.System()
			if len(args) == 0 && runner.Env == nil {
				return chat(ctx, cmd, typed, runner, problem.Columns, o.Seed, *asJSON)
			}
			episode := runner.Episode(ctx, problem, o.Seed)
			return printEpisode(ctx, cmd.OutOrStdout(), episode, nil, *asJSON)
		})
	}
	return cmd
}

// askedProblem makes a problem of the command line. Where that has no instructions for a run's simulated user,
// it leaves the user out of the session, since the person who asks is the user.
func askedProblem(s *session.Session, question, row string) (dataset.Problem, error) {
	o := &s.Options
	problem := dataset.Problem{ID: "asked", Question: question}
	if row != "" && json.Unmarshal([]byte(row), &problem.Columns) != nil {
		return problem, usage.Errorf(`--row must be a JSON object, such as '{"level": 2}'`)
	}
	if problem.Columns.Get("seed") == nil {
		problem.Columns = slices.Concat(problem.Columns, dataset.OfSeed(o.Seed).Columns)
	}
	if problem.Columns.Get(o.User) == nil {
		if s.Given("user") && o.User != "" {
			return problem, usage.Errorf(`--user names a column, so give that with --row '{%q: "..."}'`, o.User)
		}
		o.User = ""
	}
	return problem, nil
}
