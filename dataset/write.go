package dataset

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/rltool/rltool/internal/base/usage"
)

// A Set is problems laid out for a trainer.
type Set struct {
	// Format is "rl", "sft", "alpaca" or "verl".
	Format string
	// System is the system prompt of every row, if any.
	System string
	// Source is verl's data_source, by which it picks a reward.
	Source string
	// Tools is the JSON list of the tools that an "sft" row offers, unless its problem has a "tools" column.
	Tools string
	// KeepGolds adds ground_truth to "sft" rows, whose replies may not mark their answers.
	KeepGolds bool
	// ForWorlds keeps each problem's columns in its "sft" row, for an environment's reset.
	ForWorlds bool
	Problems  []Problem
}

type rlRow[M any] struct {
	ID          string `json:"id" parquet:"id"`
	Question    string `json:"question" parquet:"question"`
	Prompt      []M    `json:"prompt" parquet:"prompt,list"`
	GroundTruth string `json:"ground_truth" parquet:"ground_truth"`
}

type sftRow struct {
	ID       string        `json:"id" parquet:"id"`
	Messages []textMessage `json:"messages" parquet:"messages,list"`
}

type agentRow struct {
	ID          string        `json:"id" parquet:"id"`
	Messages    []toolMessage `json:"messages" parquet:"messages,list"`
	Tools       string        `json:"tools,omitempty" parquet:"tools,optional"`
	GroundTruth string        `json:"ground_truth,omitempty" parquet:"ground_truth,optional"`
	Accepted    []string      `json:"accepted,omitempty" parquet:"accepted,list"`
	// Prefill is how much of the reply to the last question was given.
	Prefill string `json:"prefill,omitempty" parquet:"prefill,optional"`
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
	DataSource  string        `json:"data_source" parquet:"data_source"`
	Prompt      []textMessage `json:"prompt" parquet:"prompt,list"`
	Ability     string        `json:"ability" parquet:"ability"`
	RewardModel verlReward    `json:"reward_model" parquet:"reward_model"`
	ExtraInfo   verlInfo      `json:"extra_info" parquet:"extra_info"`
}

type verlReward struct {
	Style       string `json:"style" parquet:"style"`
	GroundTruth string `json:"ground_truth" parquet:"ground_truth"`
}

type verlInfo struct {
	Index int    `json:"index" parquet:"index"`
	ID    string `json:"id" parquet:"id"`
}

// Only a set with further right answers has a column for them.
type (
	acceptingRLRow[M any] struct {
		rlRow[M]
		Accepted []string `json:"accepted" parquet:"accepted,list"`
	}
	acceptingAlpacaRow struct {
		alpacaRow
		Accepted []string `json:"accepted" parquet:"accepted,list"`
	}
	acceptingVerlRow struct {
		verlRow
		Accepted []string `json:"accepted" parquet:"accepted,list"`
	}
)

// WriteJSONL writes a line for each problem.
func (s Set) WriteJSONL(w io.Writer) error { return s.write(w, false) }

// WriteParquet writes a row for each problem.
func (s Set) WriteParquet(w io.Writer) error { return s.write(w, true) }

func (s Set) has(holds func(Problem) bool) bool { return slices.ContainsFunc(s.Problems, holds) }

func callsInContext(p Problem) bool { return slices.ContainsFunc(p.Context, usesTools) }
func hasAccepted(p Problem) bool    { return len(p.Accepted) > 0 }
func hasPrefill(p Problem) bool     { return p.Prefill != "" }

func hasUntrained(p Problem) bool {
	return slices.ContainsFunc(p.Context, isUntrained) || slices.ContainsFunc(p.Work, isUntrained)
}

// accepted is never nil, so that JSON has a list in every row.
func accepted(p Problem) []string { return append([]string{}, p.Accepted...) }

// check refuses what a format would lose, or would teach as a reply.
func (s Set) check() error {
	lost := ""
	switch {
	case s.Format == "sft" && s.has(func(p Problem) bool { return hasPrefill(p) && p.Demonstration() == nil }):
		return usage.Errorf("a prefill has no reply that goes on from it, so there is nothing to teach; " +
			"use --format rl")
	case s.Format != "alpaca" && s.Format != "verl":
		return nil
	case s.has(callsInContext):
		lost = "the tool calls in these conversations"
	case s.has(hasPrefill):
		lost = "the prefill, which is the start of a reply"
	case s.Format == "alpaca" && s.has(hasUntrained):
		lost = "a weight of 0, so it would teach such replies"
	default:
		return nil
	}
	return usage.Errorf("--format %s cannot hold %s; use rl or sft", s.Format, lost)
}

func (s Set) write(w io.Writer, asParquet bool) error {
	if err := s.check(); err != nil {
		return err
	}
	if s.ForWorlds && asParquet {
		return usage.Errorf("an environment's rows have columns of any shape, so they are written only as .jsonl")
	} else if s.ForWorlds {
		return writeRows(w, false, s.Problems, s.worldRow)
	}
	switch s.Format {
	case "rl":
		if s.has(callsInContext) || s.has(hasUntrained) {
			return writeRL(w, asParquet, s, withTools)
		}
		return writeRL(w, asParquet, s, asText)
	case "sft":
		return s.writeSFT(w, asParquet)
	case "alpaca":
		if !s.has(hasAccepted) {
			return writeRows(w, asParquet, s.Problems, s.alpaca)
		}
		return writeRows(w, asParquet, s.Problems, func(p Problem) acceptingAlpacaRow {
			return acceptingAlpacaRow{s.alpaca(p), accepted(p)}
		})
	case "verl":
		return s.writeVerl(w, asParquet)
	}
	return usage.Unknown("format", s.Format, "rl", "sft", "alpaca", "verl")
}

func writeRL[M any](w io.Writer, asParquet bool, s Set, write func([]Message) []M) error {
	row := func(p Problem) rlRow[M] {
		return rlRow[M]{ID: p.ID, Question: p.Question, Prompt: write(p.PrefilledPrompt(s.System)), GroundTruth: p.Gold}
	}
	if !s.has(hasAccepted) {
		return writeRows(w, asParquet, s.Problems, row)
	}
	return writeRows(w, asParquet, s.Problems, func(p Problem) acceptingRLRow[M] {
		return acceptingRLRow[M]{row(p), accepted(p)}
	})
}

func (s Set) writeSFT(w io.Writer, asParquet bool) error {
	messages := func(p Problem) []Message { return append(p.Prompt(s.System), p.Demonstration()...) }
	needsAgentRow := func(p Problem) bool {
		hasTools := p.Tools() != "" || callsInContext(p)
		return hasTools || p.Work != nil || hasUntrained(p) || hasAccepted(p) || hasPrefill(p)
	}
	if s.Tools == "" && !s.KeepGolds && !s.has(needsAgentRow) {
		return writeRows(w, asParquet, s.Problems, func(p Problem) sftRow { return sftRow{p.ID, asText(messages(p))} })
	}
	return writeRows(w, asParquet, s.Problems, func(p Problem) agentRow {
		return agentRow{
			ID:          p.ID,
			Messages:    withTools(messages(p)),
			Tools:       cmp.Or(p.Tools(), s.Tools),
			GroundTruth: p.Gold,
			Accepted:    p.Accepted,
			Prefill:     p.Prefill,
		}
	})
}

func (s Set) writeVerl(w io.Writer, asParquet bool) error {
	index := -1
	row := func(p Problem) verlRow {
		index++
		return verlRow{
			DataSource:  s.Source,
			Prompt:      asText(p.Prompt(s.System)),
			Ability:     "math",
			RewardModel: verlReward{Style: "rule", GroundTruth: p.Gold},
			ExtraInfo:   verlInfo{Index: index, ID: p.ID},
		}
	}
	if !s.has(hasAccepted) {
		return writeRows(w, asParquet, s.Problems, row)
	}
	return writeRows(w, asParquet, s.Problems, func(p Problem) acceptingVerlRow {
		return acceptingVerlRow{row(p), accepted(p)}
	})
}

// alpaca keeps earlier turns as "history", a list of question and reply pairs, as LLaMA-Factory does.
func (s Set) alpaca(p Problem) alpacaRow {
	row := alpacaRow{Instruction: p.Question, Answer: p.Gold}
	if replies := p.Demonstration(); replies != nil {
		row.Output = replies[len(replies)-1].Content
	}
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
