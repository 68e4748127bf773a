package problem

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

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
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&object)
	*c = ColumnsOf(object)
	return err
}

// ColumnsOf returns an object's fields, in the order of their names.
func ColumnsOf(object map[string]any) Columns {
	columns := make(Columns, 0, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		columns = append(columns, Column{name, object[name]})
	}
	return columns
}
