// Package dataset reads problems, and writes them as SFT and RL sets.
package dataset

import (
	"encoding/json"
	"maps"
	"slices"

	fastjson "github.com/segmentio/encoding/json"
)

// A Problem is a question and what is known about its answer.
type Problem struct {
	ID string `json:"id"`
	// Context is the conversation before the question, if any.
	Context  []Message `json:"context,omitempty"`
	Question string    `json:"question"`
	// Gold is the bare final answer, with a number in its plainest form: 2250, 2.5.
	Gold string `json:"gold"`
	// Solution is the worked answer, where the source has one.
	Solution string `json:"solution,omitempty"`
	// Columns is the rest of the problem's row as it was read, the answer's column too.
	Columns Columns `json:"columns,omitempty"`
}

// A Message is one line of a written prompt or conversation.
type Message struct {
	Role    string `json:"role" parquet:"role"`
	Content string `json:"content" parquet:"content"`
}

// Prompt returns the messages that put the problem to a model. A system prompt replaces the problem's own.
func (p Problem) Prompt(system string) []Message {
	messages := slices.Clone(p.Context)
	if system != "" {
		messages = slices.DeleteFunc(messages, func(m Message) bool { return m.Role == "system" })
		messages = slices.Insert(messages, 0, Message{"system", system})
	}
	return append(messages, Message{"user", p.Question})
}

// A Column is a named value, of a type that JSON has. A number is a [json.Number].
type Column struct {
	Name  string
	Value any
}

// Columns is a JSON object. It is a slice because a map for each of a million rows would double their memory.
type Columns []Column

// Get returns the value of a column, or nil.
func (c Columns) Get(name string) any {
	for _, column := range c {
		if column.Name == name {
			return column.Value
		}
	}
	return nil
}

// MarshalJSON writes an object.
func (c Columns) MarshalJSON() ([]byte, error) {
	object := make(map[string]any, len(c))
	for _, column := range c {
		object[column.Name] = column.Value
	}
	return json.Marshal(object)
}

// UnmarshalJSON reads an object.
func (c *Columns) UnmarshalJSON(text []byte) error {
	var object map[string]any
	_, err := fastjson.Parse(text, &object, fastjson.UseNumber) // decoding is most of the time that a large file takes
	*c = columnsOf(object)
	return err
}

func columnsOf(object map[string]any) Columns {
	columns := make(Columns, 0, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		columns = append(columns, Column{name, object[name]})
	}
	return columns
}
