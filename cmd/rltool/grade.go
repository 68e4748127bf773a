package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/interrupt"
	"github.com/rltool/rltool/internal/base/text"
	"github.com/rltool/rltool/internal/base/usage"
)

const maxGradedLineBytes = 16 << 20

func gradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grade FILE",
		Short: "Grade saved outputs",
		Long: `Grade saved outputs: a JSONL file of rows {"output": ..., "gold": ...}, or - for standard input.

The gold may be a list of accepted answers. A row's "question" is optional, ` +
			`and helps to find the answer in a sentence.`,
		Example: "  rltool grade outputs.jsonl\n  rltool grade outputs.jsonl --json",
		Args:    arguments(1, 1),
	}
	o := optionFlags(cmd, "grade")
	asJSON := jsonFlag(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		rows, err := interrupt.Wait(ctx, func() ([]savedOutput, error) {
			return readOutputs(args[0], cmd.InOrStdin(), o.Encoding)
		})
		if err != nil {
			return usage.Errorf("%s: %w", args[0], err)
		}
		s := newSession(cmd, o)
		defer s.Close()
		grader := s.OpenGrader()
		out := bufio.NewWriter(cmd.OutOrStdout())
		correct, strict := 0, 0
		for _, row := range rows {
			verdict, err := grader.GradeProblem(ctx, row.output, row.problem)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return errors.Join(fmt.Errorf("line %d: %w", row.line, err), out.Flush())
			}
			if verdict.Strict {
				strict++
			}
			if verdict.Correct {
				correct++
			}
			if *asJSON {
				_ = printJSON(out, verdict) // Flush reports a failed write
			} else if !verdict.Correct {
				fmt.Fprintf(out, "line %d: read %.60q (rule %s), and the gold is %.60q\n",
					row.line, verdict.Answer, verdict.Rule, display.Plain(row.problem.Gold))
			}
		}
		if !*asJSON {
			share := func(n int) float64 { return 100 * float64(n) / float64(len(rows)) }
			fmt.Fprintf(out, "%d of %d correct (%.1f%%); strictly, with the answer marked, %d (%.1f%%)\n",
				correct, len(rows), share(correct), strict, share(strict))
		}
		return out.Flush()
	}
	return cmd
}

type savedOutput struct {
	line    int
	output  string
	problem dataset.Problem
}

// readOutputs checks the whole file, so that no verdict is printed for one that is then refused.
func readOutputs(path string, in io.Reader, encoding string) (rows []savedOutput, err error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	if in, err = text.NewReader(in, encoding); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxGradedLineBytes)
	line := 1
	for ; lines.Scan() && lines.Err() == nil; line++ {
		if len(bytes.TrimSpace(lines.Bytes())) > 0 {
			row, err := parseOutput(lines.Bytes())
			row.line = line
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			}
			rows = append(rows, row)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is over the limit of %d MB", line, maxGradedLineBytes>>20)
	case err != nil:
		return nil, fmt.Errorf("%w; if the file is not UTF-8, name its encoding with --encoding", err)
	case rows == nil:
		return nil, errors.New("it holds no rows")
	}
	return rows, nil
}

func parseOutput(line []byte) (savedOutput, error) {
	var row struct {
		Output   *string
		Gold     json.RawMessage
		Question any
	}
	if err := json.Unmarshal(line, &row); err != nil {
		return savedOutput{}, fmt.Errorf(`each line must be a JSON object {"output": TEXT, "gold": ANSWER}: %w`, err)
	}
	question, isText := row.Question.(string)
	golds := parseGolds(row.Gold)
	switch {
	case row.Output == nil:
		return savedOutput{}, errors.New(`the field "output" is missing`)
	case len(golds) == 0 || slices.Contains(golds, ""):
		return savedOutput{}, errors.New(`the field "gold" must be text, a number or a list of these, and not empty`)
	case row.Question != nil && !isText:
		return savedOutput{}, errors.New(`the field "question" must be text, or be left out`)
	}
	problem := dataset.Problem{Question: question, Gold: golds[0], Accepted: golds[1:]}
	return savedOutput{output: *row.Output, problem: problem}, nil
}

// parseGolds reads one gold or a list of them. Any that is neither text nor a number comes back empty.
func parseGolds(field json.RawMessage) (golds []string) {
	var list []json.RawMessage
	if json.Unmarshal(field, &list) != nil {
		list = []json.RawMessage{field}
	}
	for _, item := range list {
		var gold string
		var numeric json.Number
		if json.Unmarshal(item, &gold) != nil {
			_ = json.Unmarshal(item, &numeric)
		}
		if _, final, worked := strings.Cut(gold, "####"); worked {
			gold = final
		}
		golds = append(golds, strings.TrimSpace(cmp.Or(gold, string(numeric))))
	}
	return golds
}
