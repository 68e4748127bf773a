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
var Benchmark = benchmark.Benchmark{Argument: "DIR", Open: open, Tools: "attachment", Grade: grade, Submission: submission}

const instruction = `Work the question out, and end with a line "FINAL ANSWER: ...". There, write a number without commas or units, ` +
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
	return nil, usage.Errorf("%q has no metadata.jsonl or metadata.parquet; name GAIA's folder, or its 2023/validation or 2023/test", dir)
}

func read(path string) (*dataset.Source, error) {
	// The answer is taken from its column as it was written, since "1,000" is a list to GAIA.
	rows, err := dataset.Open(context.Background(), path, dataset.Options{Map: "question=Question,answer=task_id", Decimal: "point"})
	if err != nil {
		return nil, usage.Errorf("GAIA's metadata has the columns task_id, Question, Level, Final answer and file_name: %w", err)
	}
	problems, err := rows.Problems("", "")
	var missing []string
	for i, row := range problems {
		cell := func(name string) string {
			if value := row.Columns.Get(name); value != nil {
				return strings.TrimSpace(fmt.Sprint(value))
			}
			return ""
		}
		p := dataset.Problem{
			ID: cell("task_id"), Context: []dataset.Message{{Role: rollout.RoleSystem, Content: instruction}},
			Question: row.Question, Gold: cell("Final answer"), Category: "level " + cell("Level"),
		}
		if p.Gold == "?" { // the test set's answers are private
			p.Gold = ""
		} else if p.Gold != "" {
			p.Solution = "FINAL ANSWER: " + p.Gold
		}
		if name := cell("file_name"); name != "" {
			if filepath.Base(name) != name || !filepath.IsLocal(name) {
				return nil, usage.Errorf("%s, task %s: the attachment %q must be a file in the same folder", path, p.ID, name)
			}
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), name)); err != nil {
				missing = append(missing, name)
			}
			p.Question += "\n\nThe attached file is " + name + "."
			p.Scene, _ = json.Marshal(filepath.Join(filepath.Dir(path), name)) // a string
		}
		problems[i] = p
	}
	source := dataset.NewSource("GAIA's questions, levels and attachments", map[string][]dataset.Problem{"": problems})
	if source.SHA256 = rows.SHA256; missing != nil { // which does not change with the folder's path
		source.Notices = append(source.Notices, fmt.Sprintf("%d attachments are missing, such as %s", len(missing), slices.Min(missing)))
	}
	return source, err
}

var finalAnswer = regexp.MustCompile(`(?i)FINAL ANSWER\**:\**\s*(.*)`)

// grade takes the whole reply as the answer if none is marked.
func grade(p dataset.Problem, e rollout.Episode) reward.Verdict {
	v := reward.Verdict{Rule: "conclusion", Span: [2]int{0, len(e.Output)}}
	if marks := finalAnswer.FindAllStringSubmatchIndex(e.Output, -1); marks != nil {
		v.Rule, v.Span = "phrase", [2]int(marks[len(marks)-1][2:])
	}
	v.Answer = strings.Trim(e.Output[v.Span[0]:v.Span[1]], "* \t\r\n")
	v.Correct = p.Gold != "" && v.Answer != "" && matches(v.Answer, p.Gold)
	v.Strict = v.Correct && v.Marked()
	return v
}

func submission(p dataset.Problem, a reward.Attempt) any {
	return map[string]string{"task_id": p.ID, "model_answer": a.Answer, "reasoning_trace": a.Output}
}
