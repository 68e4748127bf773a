package document

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// emptyElement matches XHTML's <script/> and the like. HTML would take the rest of the page for their content.
var emptyElement = regexp.MustCompile(`<(script|style|title|iframe|textarea|noscript)\b[^<>]*/>`)

func readHTML(raw []byte, encoding string) ([]Block, error) {
	source, err := decode(raw, encoding)
	if err != nil {
		return nil, err
	}
	root, err := html.Parse(strings.NewReader(emptyElement.ReplaceAllString(source, "")))
	if err != nil {
		return nil, err
	}
	var o outline
	o.addHTML(root)
	o.endParagraph(0)
	return o.finish(), nil
}

func (o *outline) addHTML(node *html.Node) {
	if node.Type == html.TextNode {
		o.write(node.Data)
		return
	}
	if slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "hidden" }) {
		return
	}
	addChildren := func() {
		for child := range node.ChildNodes() {
			o.addHTML(child)
		}
	}
	switch node.Data {
	case "script", "style", "noscript", "template", "nav", "svg", "iframe":
	case "h1", "h2", "h3", "h4", "h5", "h6":
		o.endParagraph(0)
		addChildren()
		o.endParagraph(int(node.Data[1] - '0'))
	case "pre":
		o.endParagraph(0)
		if o.cells > 0 {
			o.write(verbatim(node))
		} else {
			o.paragraphs = append(o.paragraphs, verbatim(node))
		}
	case "td", "th":
		o.cells++
		addChildren()
		o.endCell()
	case "br", "tr", "li", "dt", "dd", "caption", "option":
		o.endLine()
		addChildren()
		o.endLine()
	case "title", "p", "div", "table", "ul", "ol", "dl", "blockquote", "section", "article", "aside",
		"header", "footer", "main", "figure", "figcaption", "summary", "address", "hr":
		o.endParagraph(0)
		addChildren()
		o.endParagraph(0)
	default:
		addChildren()
	}
}

func verbatim(node *html.Node) string {
	var content strings.Builder
	for inner := range node.Descendants() {
		if inner.Type == html.TextNode {
			content.WriteString(inner.Data)
		} else if inner.Data == "br" {
			content.WriteByte('\n')
		}
	}
	return strings.Trim(content.String(), "\n")
}
