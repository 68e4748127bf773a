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
func Text(folder fs.FS, name string) (string, error) {
	content, err := readText(folder, name)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

func readText(folder fs.FS, name string) (string, error) {
	raw, err := Load(folder, name)
	if err != nil {
		return "", err
	}
	read, isBinary := binaryFormats[strings.ToLower(path.Ext(name))]
	if !isBinary {
		return decode(raw, "")
	}
	blocks, err := read(raw, "")
	return joinBlocks(blocks), err
}

func joinBlocks(blocks []Block) string {
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		texts[i] = block.Text
	}
	return strings.Join(texts, "\n\n")
}

func readWorkbook(raw []byte, _ string) (blocks []Block, err error) {
	book, err := excelize.OpenReader(bytes.NewReader(raw), excelize.Options{UnzipSizeLimit: maxBytes})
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
		blocks = append(blocks, Block{Text: sheet, Level: 1})
		blocks = appendText(blocks, strings.Join(lines, "\n"))
	}
	return blocks, nil
}

// Page returns one page of a text for a model to read, and says if there are others. Pages count from 1, and page 0
// is the first too.
func Page(content string, number int) (string, error) {
	var pages []string
	for rest := content; rest != ""; {
		end := Fitting(rest, pageCharacters)
		pages = append(pages, rest[:end])
		rest = rest[end:]
	}
	number = max(1, number)
	lastPage := max(1, len(pages))
	if number > lastPage {
		return "", fmt.Errorf("the last page is %d", lastPage)
	}
	if lastPage == 1 {
		return content, nil
	}
	return fmt.Sprintf("%s\n[page %d of %d]", strings.TrimSuffix(pages[number-1], "\n"), number, len(pages)), nil
}

// Fitting returns the length in bytes of a prefix of at most limit characters. If it can, the prefix ends with a
// line, or else with a word.
func Fitting(content string, limit int) int {
	characters := 0
	for at := range content {
		characters++
		if characters <= limit {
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

// Matches returns up to limit lines that hold a text in any case, each after its file's name and its line number.
// Of a long line it gives the part around the text.
func Matches(name, content, text string, limit int) (matches []string) {
	text = strings.ToLower(text)
	number := 0
	for line := range strings.Lines(content) {
		number++
		if before, _, found := strings.Cut(strings.ToLower(line), text); found && len(matches) < limit {
			if skipped := utf8.RuneCountInString(before) - 100; skipped > 50 {
				line = "..." + string([]rune(line)[skipped:])
			}
			matches = append(matches, fmt.Sprintf("%s:%d: %.300s", name, number, strings.TrimSpace(line)))
		}
	}
	return matches
}
