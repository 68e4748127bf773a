package document

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// frontMatter would be read as a rule and an underlined heading.
var frontMatter = regexp.MustCompile(`(?s)\A---[ \t]*\n(\w[\w -]*:.*?)\n---[ \t]*\n`)

// readMarkdown keeps the text as it is written, since a model reads lists, tables and code best that way.
func readMarkdown(raw []byte, encoding string) ([]Block, error) {
	source, err := decode(raw, encoding)
	if err != nil {
		return nil, err
	}
	var blocks []Block
	if found := frontMatter.FindStringSubmatch(source); found != nil {
		blocks, source = appendText(blocks, found[1]), source[len(found[0]):]
	}
	sourceBytes, done := []byte(source), 0
	for node := goldmark.DefaultParser().Parse(text.NewReader(sourceBytes)).FirstChild(); node != nil; node = node.NextSibling() {
		heading, isHeading := node.(*ast.Heading)
		if !isHeading || heading.Lines().Len() == 0 {
			continue
		}
		lines := heading.Lines()
		first, last := lines.At(0), lines.At(lines.Len()-1)
		start, end := strings.LastIndexByte(source[:first.Start], '\n')+1, endOfLine(source, last.Start)
		if underlined := !strings.Contains(source[start:first.Start], "#"); underlined {
			end = endOfLine(source, end)
		}
		blocks = append(appendText(blocks, source[done:start]), Block{Text: oneLine(source[first.Start:last.Stop]), Level: heading.Level})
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
