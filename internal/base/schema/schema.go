// Package schema checks JSON against a JSON schema.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/jsonschema-go/jsonschema"
)

// Compile is [CompileWhole] for a tool's schema, of which it leaves out the patterns that Go cannot apply.
func Compile(text []byte) (func(value []byte) error, error) {
	return CompileWhole(patternField.ReplaceAllFunc(text, dropUnsupportedPattern))
}

// CompileWhole returns the check of a schema. It fetches no other schema that this one refers to.
func CompileWhole(text []byte) (func(value []byte) error, error) {
	var s jsonschema.Schema
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, fmt.Errorf("the schema cannot be read: %w", err)
	}
	if s.Schema != "http://json-schema.org/draft-07/schema#" {
		s.Schema = "" // the library refuses other drafts by name, though most of their schemas mean the same today
	}
	if hasCircle(text) {
		return nil, errors.New("the schema cannot be used: a $ref leads back to itself")
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be used: %w", err)
	}
	return func(text []byte) error {
		var value any
		if err := json.Unmarshal(text, &value); err != nil {
			return err
		}
		return resolved.Validate(value)
	}, nil
}

var patternField = regexp.MustCompile(`"pattern"\s*:\s*("(?:[^"\\]|\\.)*")`)

// dropUnsupportedPattern empties a pattern that Go cannot compile, such as one that looks ahead.
// The tool's own server still applies it.
func dropUnsupportedPattern(field []byte) []byte {
	var pattern string
	_ = json.Unmarshal(patternField.FindSubmatch(field)[1], &pattern) // or the schema is refused whole
	if _, err := regexp.Compile(pattern); err != nil {
		return []byte(`"pattern":""`)
	}
	return field
}
