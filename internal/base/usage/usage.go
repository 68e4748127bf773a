// Package usage marks the errors that come from wrong usage or input, which exit with status 2.
package usage

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Errorf is fmt.Errorf for an error that the user's input caused.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Unknown reports a name that is not among the choices, and lists them.
func Unknown(kind, name string, choices ...string) error {
	return Errorf("unknown %s %q; choose from: %s", kind, name, strings.Join(choices, ", "))
}

// Given lists the JSON fields that a struct of options has set, sorted. It fails where JSON cannot hold a value.
func Given(options any) ([]string, error) {
	var fields map[string]json.RawMessage
	text, err := json.Marshal(options)
	if err == nil {
		err = json.Unmarshal(text, &fields)
	}
	return slices.Sorted(maps.Keys(fields)), err
}

// Is reports whether the user's input caused err.
func Is(err error) bool { return errors.As(err, new(mistake)) }
