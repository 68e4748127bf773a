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
	// Format is "rl" or "sft".
	Format string
	// System is the system prompt of every row, if any.
	System   string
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
	}
	return usage.Unknown("format", s.Format, "rl", "sft")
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
