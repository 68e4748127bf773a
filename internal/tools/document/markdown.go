package document

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// frontMatter matches a file's YAML header, which Markdown would read as a rule and an underlined heading.
var frontMatter = regexp.MustCompile(`(?s)\A---[ \t]*\n(\w[\w -]*:.*?)\n---[ \t]*\n`)

// readMarkdown keeps the text as it is written, since a model reads lists, tables and code best that way.
func readMarkdown(raw []byte, encoding string) ([]Block, error) {
	source, err := decode(raw, encoding)
	if err != nil {
		return nil, err
	}
	var blocks []Block
	if found := frontMatter.FindStringSubmatch(source); found != nil {
		blocks = appendText(blocks, found[1])
		source = source[len(found[0]):]
	}
	root := goldmark.DefaultParser().Parse(text.NewReader([]byte(source)))
	done := 0 // how much of the source is in blocks
	for node := root.FirstChild(); node != nil; node = node.NextSibling() {
		heading, isHeading := node.(*ast.Heading)
		if !isHeading || heading.Lines().Len() == 0 {
			continue
		}
		lines := heading.Lines()
		first := lines.At(0)
		last := lines.At(lines.Len() - 1)
		start := strings.LastIndexByte(source[:first.Start], '\n') + 1
		end := endOfLine(source, last.Start)
		if underlined := !strings.Contains(source[start:first.Start], "#"); underlined {
			end = endOfLine(source, end)
		}
		blocks = appendText(blocks, source[done:start])
		blocks = append(blocks, Block{Text: oneLine(source[first.Start:last.Stop]), Level: heading.Level})
		done = end
	}
	return appendText(blocks, source[done:]), nil
}

func endOfLine(source string, from int) int {
	if at := strings.IndexByte(source[from:], '\n'); at >= 0 {
		return from + at + 1
	}
	return len(source)
}
