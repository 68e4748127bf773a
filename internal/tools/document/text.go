package document

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// pageCharacters keeps a page well within a tool's longest result.
const pageCharacters = 4000

var binaryFormats = map[string]format{".docx": readWord, ".pdf": readPDF, ".xlsx": readWorkbook}

// Text returns a text file as it is written, and the text of a Word, PDF or Excel file.
func Text(folder fs.FS, name string) (content string, err error) {
	raw, err := Load(folder, name)
	if read := binaryFormats[strings.ToLower(path.Ext(name))]; err == nil && read == nil {
		content, err = decode(raw, "")
	} else if err == nil {
		var blocks []Block
		blocks, err = read(raw, "")
		content = joined(blocks)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

func joined(blocks []Block) string {
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		texts[i] = block.Text
	}
	return strings.Join(texts, "\n\n")
}

func readWorkbook(raw []byte, _ string) (blocks []Block, err error) {
	book, err := excelize.OpenReader(bytes.NewReader(raw), excelize.Options{UnzipSizeLimit: mostBytes})
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as an Excel file: %w", err)
	}
	defer book.Close()
	for _, sheet := range book.GetSheetList() {
		rows, err := book.GetRows(sheet)
		if err != nil {
			return nil, err
		}
		lines := make([]string, len(rows))
		for i, cells := range rows {
			lines[i] = strings.Join(cells, " | ")
		}
		blocks = appendText(append(blocks, Block{Text: sheet, Level: 1}), strings.Join(lines, "\n"))
	}
	return blocks, nil
}

// Page returns a part of a text for a model to read, counted from 1, and says if there are others. Page 0 is the first too.
func Page(content string, number int) (string, error) {
	var pages []string
	for rest := content; rest != ""; {
		end := Fitting(rest, pageCharacters)
		pages, rest = append(pages, rest[:end]), rest[end:]
	}
	switch number = max(1, number); {
	case number > max(1, len(pages)):
		return "", fmt.Errorf("the last page is %d", max(1, len(pages)))
	case len(pages) < 2:
		return content, nil
	}
	return fmt.Sprintf("%s\n[page %d of %d]", strings.TrimSuffix(pages[number-1], "\n"), number, len(pages)), nil
}

// Fitting returns how many bytes of a text fit in so many characters, if it can up to the end of a line or else of a word.
func Fitting(content string, most int) int {
	for at := range content {
		if most--; most >= 0 {
			continue
		}
		for _, gap := range []byte("\n ") {
			if end := strings.LastIndexByte(content[:at], gap); end > at/2 {
				return end + 1
			}
		}
		return at
	}
	return len(content)
}

// Matches returns the first lines that hold a text in any case, each after its file and number.
// Of a long line it gives the part around the text.
func Matches(name, content, text string, most int) (matches []string) {
	number, text := 0, strings.ToLower(text)
	for line := range strings.Lines(content) {
		number++
		if before, _, found := strings.Cut(strings.ToLower(line), text); found && len(matches) < most {
			if skipped := utf8.RuneCountInString(before) - 100; skipped > 50 {
				line = "..." + string([]rune(line)[skipped:])
			}
			matches = append(matches, fmt.Sprintf("%s:%d: %.300s", name, number, strings.TrimSpace(line)))
		}
	}
	return matches
}
