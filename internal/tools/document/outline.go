package document

import (
	"slices"
	"strings"
)

// An outline gathers blocks from markup, in which white space means nothing.
type outline struct {
	blocks     []Block
	paragraphs []string
	pending    strings.Builder
	// cells counts the table cells that are open. A row stays on one line, whatever its cells hold.
	cells int
}

func (o *outline) write(content string) {
	o.pending.WriteString(strings.ReplaceAll(content, "\n", " "))
}

func (o *outline) endLine() {
	if o.cells > 0 {
		o.write(" ")
	} else {
		o.pending.WriteByte('\n')
	}
}

func (o *outline) endCell() {
	o.cells--
	o.write(" | ")
}

// endParagraph makes the pending text a heading of that level, or at 0 a paragraph.
func (o *outline) endParagraph(level int) {
	if o.cells > 0 {
		o.write(" ")
		return
	}
	lines := strings.Split(o.pending.String(), "\n")
	o.pending.Reset()
	for i, line := range lines {
		lines[i] = strings.TrimSuffix(oneLine(line), " |")
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	switch {
	case len(lines) == 0:
	case level == 0:
		o.paragraphs = append(o.paragraphs, strings.Join(lines, "\n"))
	default:
		o.blocks = append(o.finish(), Block{Text: strings.Join(lines, " "), Level: level})
		o.paragraphs = nil
	}
}

func (o *outline) finish() []Block { return appendText(o.blocks, strings.Join(o.paragraphs, "\n\n")) }
