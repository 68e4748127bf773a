package document

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
)

// Gaps between glyphs, in font sizes, beyond which they part words, lines and paragraphs.
const (
	wordGap      = 0.15
	lineGap      = 0.6
	paragraphGap = 1.7
)

func readPDF(raw []byte, _ string) (blocks []Block, err error) {
	defer func() {
		if problem := recover(); problem != nil { // which is how the library reports a damaged page
			blocks, err = nil, fmt.Errorf("it cannot be read as a PDF: %.200v", problem)
		}
	}()
	file, err := pdf.NewReader(bytes.NewReader(raw), int64(len(raw)))
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as a PDF: %w", err)
	}
	for number := 1; number <= file.NumPage(); number++ {
		page := file.Page(number)
		if page.V.IsNull() {
			break
		}
		if content := layOut(page.Content().Text); content != "" {
			blocks = append(blocks, Block{Text: content, Page: number})
		}
	}
	if len(blocks) == 0 {
		return nil, errors.New("it has no text; if it is a scan, run OCR on it")
	}
	return blocks, nil
}

// layOut joins glyphs in the order of their drawing. A PDF need not hold spaces or line ends, only positions.
func layOut(glyphs []pdf.Text) string {
	var o outline
	var last pdf.Text
	for _, glyph := range glyphs {
		if glyph.S == "\n" || glyph.S == "\uFFFD" { // the library ends each run with a line feed, which some fonts cannot decode
			continue
		}
		switch size, rise := math.Abs(last.FontSize), math.Abs(glyph.Y-last.Y); {
		case rise > paragraphGap*size:
			o.endParagraph(0)
		case rise > lineGap*size:
			o.endLine()
		case glyph.X-last.X-widthOf(last) > wordGap*size:
			o.write(" ")
		}
		o.write(glyph.S)
		last = glyph
	}
	o.endParagraph(0)
	return strings.Join(o.paragraphs, "\n\n")
}

// widthOf takes a glyph of unknown width to be as wide as any, so that no word is split.
func widthOf(glyph pdf.Text) float64 {
	if glyph.W == 0 {
		return math.Abs(glyph.FontSize)
	}
	return glyph.W
}
