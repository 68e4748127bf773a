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
	fieldsOfA := jsonFields(a)
	fieldsOfB := jsonFields(b)
	for _, name := range slices.Sorted(maps.Keys(fieldsOfA)) {
		if !bytes.Equal(fieldsOfA[name], fieldsOfB[name]) {
			names = append(names, strings.ReplaceAll(name, "_", "-"))
		}
	}
	return names
}

func jsonFields(options any) (fields map[string]json.RawMessage) {
	text, _ := json.Marshal(options) // options are plain values
	_ = json.Unmarshal(text, &fields)
	return fields
}
