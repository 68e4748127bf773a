package dataset

import (
	"encoding/json"
	"io"
	"regexp"

	"github.com/parquet-go/parquet-go"

	"github.com/rltool/rltool/internal/usage"
)

// A Set is problems laid out for a trainer.
type Set struct {
	// Format is "rl", "sft", "alpaca" or "verl".
	Format string
	// System is the system prompt of every row, if any.
	System string
	// Source is verl's data_source, by which it picks a reward.
	Source   string
	Problems []Problem
}

type rlRow struct {
	ID          string    `json:"id" parquet:"id"`
	Question    string    `json:"question" parquet:"question"`
	Prompt      []Message `json:"prompt" parquet:"prompt,list"`
	GroundTruth string    `json:"ground_truth" parquet:"ground_truth"`
}

type sftRow struct {
	ID       string    `json:"id" parquet:"id"`
	Messages []Message `json:"messages" parquet:"messages,list"`
}

type alpacaRow struct {
	Instruction string     `json:"instruction" parquet:"instruction"`
	Input       string     `json:"input" parquet:"input"`
	Output      string     `json:"output" parquet:"output"`
	Answer      string     `json:"answer,omitempty" parquet:"answer"`
	System      string     `json:"system,omitempty" parquet:"system"`
	History     [][]string `json:"history,omitempty" parquet:"history,list"`
}

type verlRow struct {
	DataSource  string     `json:"data_source" parquet:"data_source"`
	Prompt      []Message  `json:"prompt" parquet:"prompt,list"`
	Ability     string     `json:"ability" parquet:"ability"`
	RewardModel verlReward `json:"reward_model" parquet:"reward_model"`
	ExtraInfo   verlInfo   `json:"extra_info" parquet:"extra_info"`
}

type verlReward struct {
	Style       string `json:"style" parquet:"style"`
	GroundTruth string `json:"ground_truth" parquet:"ground_truth"`
}

type verlInfo struct {
	Index int    `json:"index" parquet:"index"`
	ID    string `json:"id" parquet:"id"`
}

// WriteJSONL writes a line for each problem.
func (s Set) WriteJSONL(w io.Writer) error { return s.write(w, false) }

// WriteParquet writes a row for each problem.
func (s Set) WriteParquet(w io.Writer) error { return s.write(w, true) }

func (s Set) write(w io.Writer, asParquet bool) error {
	switch s.Format {
	case "rl":
		return writeRows(w, asParquet, s.Problems, func(p Problem) rlRow {
			return rlRow{p.ID, p.Question, p.Prompt(s.System), p.Gold}
		})
	case "sft":
		return writeRows(w, asParquet, s.Problems, func(p Problem) sftRow {
			return sftRow{p.ID, append(p.Prompt(s.System), Message{"assistant", p.target()})}
		})
	case "alpaca":
		return writeRows(w, asParquet, s.Problems, s.alpaca)
	case "verl":
		index := -1
		return writeRows(w, asParquet, s.Problems, func(p Problem) verlRow {
			index++
			return verlRow{s.Source, p.Prompt(s.System), "math", verlReward{"rule", p.Gold}, verlInfo{index, p.ID}}
		})
	}
	return usage.Unknown("format", s.Format, "rl", "sft", "alpaca", "verl")
}

// alpaca keeps earlier turns as "history", a list of question and reply pairs, as LLaMA-Factory does.
func (s Set) alpaca(p Problem) alpacaRow {
	row := alpacaRow{Instruction: p.Question, Output: p.target(), Answer: p.Gold}
	prompt := p.Prompt(s.System)
	for _, message := range prompt[:len(prompt)-1] {
		switch last := len(row.History) - 1; {
		case message.Role == "system":
			row.System = message.Content
		case message.Role == "assistant" && last >= 0:
			row.History[last] = append(row.History[last], message.Content)
		default:
			row.History = append(row.History, []string{message.Content})
		}
	}
	return row
}

var calculatorNote = regexp.MustCompile(`<<[^<>=\n]*=[^<>\n]*>>`)

// target is the reply to learn. GSM8K's <<2*3=6>> notes are left out, as no calculator answers them.
func (p Problem) target() string {
	if p.Solution == "" {
		return p.Gold
	}
	return calculatorNote.ReplaceAllString(p.Solution, "")
}

func writeRows[Row any](w io.Writer, asParquet bool, problems []Problem, layout func(Problem) Row) error {
	if asParquet {
		writer := parquet.NewGenericWriter[Row](w, parquet.Compression(&parquet.Snappy))
		for _, problem := range problems {
			if _, err := writer.Write([]Row{layout(problem)}); err != nil {
				return err
			}
		}
		return writer.Close()
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, problem := range problems {
		if err := encoder.Encode(layout(problem)); err != nil {
			return err
		}
	}
	return nil
}
