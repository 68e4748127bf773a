package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

var (
	errMedia  = errors.New("it has images, audio or video, and the model is given only text")
	mediaPart = regexp.MustCompile(`image|audio|video`)
	mediaTag  = regexp.MustCompile(`<(image|audio|video)[ _]?\d*>`)
)

// holdsMedia reports whether a media column's value is media: not a flag, a count or a mark for a missing value.
func holdsMedia(value any) bool {
	text, scalar := scalarText(value)
	_, isFlag := parseBool(value)
	if scalar && (isFlag || isNumber(text) || slices.Contains(missingValues, text) || text == "[]" || text == "None") {
		return false
	}
	return !isEmpty(value)
}

// refuseMedia refuses a row that could not be answered from its text. With a template the user has chosen
// what the model needs, which holds unless the text has a place for a picture.
func (l *layout) refuseMedia(row Columns) error {
	for _, name := range l.media {
		if !holdsMedia(valueAt(row, name)) {
			continue
		}
		hasTag := func(shown string) bool { return mediaTag.MatchString(render(valueAt(row, shown))) }
		if slices.ContainsFunc(l.shown, hasTag) {
			return fmt.Errorf("field %q: %w, so it could not answer; remove such rows", name, errMedia)
		}
		if l.template == nil {
			return fmt.Errorf("field %q: %w; remove such rows, "+
				"or if the text is enough, name its columns with --prompt", name, errMedia)
		}
	}
	return nil
}
