package display

import (
	"strings"
	"testing"
)

func TestEscapingDoesNotDependOnWhereWritesEnd(t *testing.T) {
	const text = "é雨\t\x1b[2J\u009b\u202e\x9b\xe9\r\n"
	const want = "é雨\t" + `\u001b[2J\u009b\u202e` + "\ufffd\ufffd" + `\u000d` + "\n"
	for at := range len(text) {
		var got strings.Builder
		out := Escaping(&got)
		_, _ = out.Write([]byte(text[:at]))
		_, _ = out.Write([]byte(text[at:]))
		if got.String() != want {
			t.Errorf("cut at byte %d, it wrote %q", at, &got)
		}
	}
}
