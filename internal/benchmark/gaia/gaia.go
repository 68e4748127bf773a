// Package gaia reads the GAIA benchmark, and grades by its rules.
package gaia

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/benchmark"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// Benchmark is --data gaia:DIR.
var Benchmark = benchmark.Benchmark{
	Argument:   "DIR",
	Open:       open,
	Tools:      "attachment",
	Grade:      grade,
	Submission: submission,
}

const instruction = `Work the question out, and end with a line "FINAL ANSWER: ...". ` +
	`There, write a number without commas or units, ` +
	`or as few words as you can without articles or abbreviations, or a list of those with commas between them.`

// open takes the validation set of a whole download, since only that has answers.
func open(dir string) (*dataset.Source, error) {
	for _, within := range []string{"", "validation", "2023/validation"} {
		for _, name := range []string{"metadata.jsonl", "metadata.parquet"} {
			path := filepath.Join(dir, within, name)
			if _, err := os.Stat(path); err == nil {
				return read(path)
			}
		}
	}
	return nil, usage.Errorf("%q has no metadata.jsonl or metadata.parquet; "+
		"name GAIA's folder, or its 2023/validation or 2023/test", dir)
}

func read(path string) (*dataset.Source, error) {
	// The answer is mapped to task_id only to fill the field. The real one is taken from its column as it was
	// written, since "1,000" is a list to GAIA.
	options := dataset.Options{Map: "question=Question,answer=task_id", Decimal: "point"}
	rows, err := dataset.Open(context.Background(), path, options)
	if err != nil {
		return nil, usage.Errorf(
			"GAIA's metadata has the columns task_id, Question, Level, Final answer and file_name: %w", err)
	}
	problems, err := rows.Problems("", "")
	var missing []string
	for i, row := range problems {
		p := problemOf(row)
		if name := cell(row, "file_name"); name != "" {
			if filepath.Base(name) != name || !filepath.IsLocal(name) {
				return nil, usage.Errorf("%s, task %s: the attachment %q must be a file in the same folder",
					path, p.ID, name)
			}
			attachment := filepath.Join(filepath.Dir(path), name)
			if _, err := os.Stat(attachment); err != nil {
				missing = append(missing, name)
			}
			p.Question += "\n\nThe attached file is " + name + "."
			p.Scene, _ = json.Marshal(attachment) // a string always encodes
		}
		problems[i] = p
	}
	splits := map[string][]dataset.Problem{"": problems}
	source := dataset.NewSource("GAIA's questions, levels and attachments", splits)
	source.SHA256 = rows.SHA256 // the file's digest, which does not change with the folder's path
	if missing != nil {
		notice := fmt.Sprintf("%d attachments are missing, such as %s", len(missing), slices.Min(missing))
		source.Notices = append(source.Notices, notice)
	}
	return source, err
}

// problemOf returns the problem in a row of the metadata, without its attachment.
func problemOf(row dataset.Problem) dataset.Problem {
	p := dataset.Problem{
		ID:       cell(row, "task_id"),
		Context:  []dataset.Message{{Role: rollout.RoleSystem, Content: instruction}},
		Question: row.Question,
		Gold:     cell(row, "Final answer"),
		Category: "level " + cell(row, "Level"),
	}
	if p.Gold == "?" { // the test set's answers are private
		p.Gold = ""
	} else if p.Gold != "" {
		p.Solution = "FINAL ANSWER: " + p.Gold
	}
	return p
}

func cell(row dataset.Problem, column string) string {
	if value := row.Columns.Get(column); value != nil {
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

var finalAnswer = regexp.MustCompile(`(?i)FINAL ANSWER\**:\**\s*(.*)`)

// grade takes the whole reply as the answer if none is marked.
func grade(p dataset.Problem, e rollout.Episode) reward.Verdict {
	v := reward.Verdict{Rule: "conclusion", Span: [2]int{0, len(e.Output)}}
	if marks := finalAnswer.FindAllStringSubmatchIndex(e.Output, -1); marks != nil {
		last := marks[len(marks)-1]
		v.Rule = "phrase"
		v.Span = [2]int{last[2], last[3]}
	}
	v.Answer = strings.Trim(e.Output[v.Span[0]:v.Span[1]], "* \t\r\n")
	v.Correct = p.Gold != "" && v.Answer != "" && matches(v.Answer, p.Gold)
	v.Strict = v.Correct && v.Marked()
	return v
}

func submission(p dataset.Problem, a reward.Attempt) any {
	return map[string]string{"task_id": p.ID, "model_answer": a.Answer, "reasoning_trace": a.Output}
}
