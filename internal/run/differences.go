package run

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Differences names the JSON fields in which two sets of options differ, spelled as flags are.
func Differences[T any](a, b T) (names []string) {
	fieldsOfA := JSONFields(a)
	fieldsOfB := JSONFields(b)
	for _, name := range slices.Sorted(maps.Keys(fieldsOfA)) {
		if !bytes.Equal(fieldsOfA[name], fieldsOfB[name]) {
			names = append(names, strings.ReplaceAll(name, "_", "-"))
		}
	}
	return names
}

// JSONFields returns the fields of a value that is stored as a JSON object, and none of any other.
func JSONFields(value any) (fields map[string]json.RawMessage) {
	if text, err := json.Marshal(value); err == nil {
		_ = json.Unmarshal(text, &fields)
	}
	return fields
}
