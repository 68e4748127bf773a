package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/session"
)

type dataReport struct {
	Data    string            `json:"data"`
	Mapping string            `json:"mapping"`
	N       int               `json:"n"`
	Splits  map[string]int    `json:"splits,omitempty"`
	Notices []string          `json:"notices"`
	Unused  []string          `json:"unused"`
	Problem dataset.Problem   `json:"problem"`
	Prompt  []dataset.Message `json:"prompt"`
}

func dataShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [FILE]",
		Short: "Check a data source, and show how it is read",
		Example: "  rltool data show --data problems.csv\n" +
			"  rltool data show --data quiz.xlsx --map question=Intro+Task,answer=Key",
		Args: arguments(0, 1),
	}
	o := optionFlags(cmd, "data show")
	asJSON := jsonFlag(cmd.Flags())
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && o.Data != "" {
			return usage.Errorf("%s and --data both name the data; give one", args[0])
		}
		o.Data = cmp.Or(append(args, o.Data)...)
		if err := checkReadingFlags(cmd, o.Data); err != nil {
			return err
		}
		quiet := session.New(*o, cmd.Flags().Changed, io.Discard) // the report has the notices
		source, problems, err := quiet.OpenSplit(cmd.Context(), dataset.Train, session.GoldOptional)
		if err != nil && source != nil && o.Split == "" { // it has no training split
			problems, err = source.Problems(source.Splits()[0], "")
		}
		if err != nil {
			return err
		}
		report := describe(source, dataset.First(problems, o.Limit), o.System)
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			printDataReport(cmd.OutOrStdout(), report)
		}
		// A pair needs none, and nor does a problem with tests.
		lacksGold := func(p dataset.Problem) bool { return p.Gold == "" && p.Rejected == "" && p.Tests == nil }
		if err == nil && slices.ContainsFunc(problems, lacksGold) {
			// Reading it again, with golds required, gives the error that says what is lacking, and where.
			_, err = session.OpenSource(cmd.Context(), o, o.Data, session.GoldRequired)
		}
		return err
	}
	return cmd
}

func describe(source *dataset.Source, problems []dataset.Problem, system string) dataReport {
	report := dataReport{
		Data:    source.Name,
		Mapping: source.Layout,
		N:       len(problems),
		Splits:  map[string]int{},
		Notices: append([]string{}, source.Notices...),
		Unused:  append([]string{}, source.Unused...),
		Problem: problems[0],
		Prompt:  problems[0].PrefilledPrompt(system),
	}
	train, _ := source.Problems(dataset.Train, "") // without one there is no overlap
	for _, name := range source.Splits() {
		split, _ := source.Problems(name, "")
		report.Splits[name] = len(split)
		if name == dataset.Train {
			continue
		}
		if shared := dataset.Overlap(train, split); shared != nil {
			notice := fmt.Sprintf("overlap: %d problems of %s are also in train; the first is %s",
				len(shared), name, shared[0].ID)
			report.Notices = append(report.Notices, notice)
		}
	}
	return report
}

// problemCounts gives the size of each split, the usual splits first, or else the number of problems.
func problemCounts(r dataReport) string {
	if len(r.Splits) == 0 {
		return fmt.Sprint(r.N)
	}
	names := []string{dataset.Train, dataset.Validation, dataset.Test}
	for _, name := range slices.Sorted(maps.Keys(r.Splits)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var counts []string
	for _, name := range names {
		if n, ok := r.Splits[name]; ok {
			counts = append(counts, fmt.Sprint(n, " ", name))
		}
	}
	return strings.Join(counts, ", ")
}

func printDataReport(out io.Writer, r dataReport) {
	printMessage(out, "data", r.Data)
	printMessage(out, "mapping", r.Mapping)
	printMessage(out, "problems", problemCounts(r))
	var columns []string
	for _, column := range r.Problem.Columns {
		columns = append(columns, column.Name)
	}
	if columns != nil {
		printMessage(out, "columns", strings.Join(columns, ", ")+" (passed on to rewards)")
	}
	if len(r.Unused) > 0 {
		printMessage(out, "unused", strings.Join(r.Unused, ", "))
	}
	for _, notice := range r.Notices {
		printMessage(out, "note", notice)
	}
	judgedBy := "gold"
	if r.Problem.Tests != nil {
		judgedBy = "tests"
	}
	fmt.Fprintf(out, "\nThe first problem, as the model will see it, and its %s:\n", judgedBy)
	printProblem(out, r.Problem, r.Prompt)
}

func printProblem(out io.Writer, p dataset.Problem, prompt []dataset.Message) {
	for i, message := range prompt {
		if p.Prefill != "" && i == len(prompt)-1 {
			message.Role = "prefill"
		}
		printMessage(out, message.Role, message.Content)
	}
	if p.Tests != nil {
		printMessage(out, "tests", p.Tests.Code)
	}
	if p.Tests == nil || p.Gold != "" {
		printMessage(out, "gold", cmp.Or(p.Gold, "(none)"))
	}
	if p.Accepted != nil {
		printMessage(out, "accepted", strings.Join(p.Accepted, " | "))
	}
	if p.Rejected != "" {
		printMessage(out, "chosen", p.Solution)
		printMessage(out, "rejected", p.Rejected)
	}
}
