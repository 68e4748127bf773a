// Package dataset reads problems, and writes them as SFT and RL sets.
package dataset

import (
	fastjson "github.com/segmentio/encoding/json"

	"github.com/rltool/rltool/dataset/problem"
)

// These are the types of package problem, under the names by which a program that reads data meets them.
type (
	// A Problem is a question and what is known about its answer.
	Problem = problem.Problem
	// A Message is one entry of a conversation.
	Message = problem.Message
	// A ToolCall is a model's attempt to call a tool.
	ToolCall = problem.ToolCall
	// A Column is a named value.
	Column = problem.Column
	// Columns is a row, or what is left of one.
	Columns = problem.Columns
	// Tests judge the reply to a programming problem.
	Tests = problem.Tests
	// A Fingerprint stands for what a problem asks.
	Fingerprint = problem.Fingerprint

	stem = problem.Stem
)

func columnsOf(object map[string]any) Columns { return problem.ColumnsOf(object) }

// parseObject reads a JSON object. Decoding is most of the time that a large file takes, hence the faster library.
func parseObject(text []byte) (Columns, error) {
	var object map[string]any
	_, err := fastjson.Parse(text, &object, fastjson.UseNumber)
	return columnsOf(object), err
}
