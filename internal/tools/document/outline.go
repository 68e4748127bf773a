package document

import (
	"slices"
	"strings"
)

// An outline gathers blocks from markup, in which white space means nothing.
type outline struct {
	blocks     []Block
	paragraphs []string
	open       strings.Builder
	// cells counts the table cells that are open. A row stays on one line, whatever its cells hold.
	cells int
}

func (o *outline) write(content string) { o.open.WriteString(strings.ReplaceAll(content, "\n", " ")) }

func (o *outline) endLine() {
	if o.cells > 0 {
		o.write(" ")
	} else {
		o.open.WriteByte('\n')
	}
}

func (o *outline) endCell() {
	o.cells--
	o.write(" | ")
}

// endParagraph makes the open text a heading of that level, or at 0 a paragraph.
func (o *outline) endParagraph(level int) {
	if o.cells > 0 {
		o.write(" ")
		return
	}
	lines := strings.Split(o.open.String(), "\n")
	o.open.Reset()
	for i, line := range lines {
		lines[i] = strings.TrimSuffix(oneLine(line), " |")
	}
	switch lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" }); {
	case len(lines) == 0:
	case level == 0:
		o.paragraphs = append(o.paragraphs, strings.Join(lines, "\n"))
	default:
		o.blocks, o.paragraphs = append(o.finish(), Block{Text: strings.Join(lines, " "), Level: level}), nil
	}
}

func (o *outline) finish() []Block { return appendText(o.blocks, strings.Join(o.paragraphs, "\n\n")) }
