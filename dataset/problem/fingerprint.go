package problem

import (
	"fmt"
	"strconv"
)

// A Fingerprint stands for what a problem asks, apart from case and spacing.
// Runs store them, and they decide what is held out, so the way in which they are made must never change.
type Fingerprint uint64

// MarshalText writes hexadecimal digits, since a reader of JSON may round so large a number.
func (f Fingerprint) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(f)), nil }

// UnmarshalText reads hexadecimal digits.
func (f *Fingerprint) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*f = Fingerprint(value)
	return err
}

// A Stem is what a problem is known by where its prompt is more than the row's plain question.
// Without it, another --prompt, --map or edition of the rules would make a trained problem look new.
type Stem struct {
	// ID is what a run records, and what decides whether the problem is held out.
	ID Fingerprint
	// Forms are the fingerprints that do not depend on the options, the plainest first. One of them is the ID.
	Forms []Fingerprint
	// Released are those by which the first edition knew the row under the same --map, and its runs still do.
	Released []Fingerprint
	// OfWorld says that the prompt does not tell the problem from others, since an environment makes it from its row.
	OfWorld bool
}
