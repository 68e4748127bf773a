package dataset

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A sheet streams the rows of a worksheet. It reads raw tokens, since decoding into structs costs several times more.
type sheet struct {
	book  *workbook
	title string
	xml   *xml.Decoder
	// row and column are those of the last cell, counted from 1. A row or cell that names no place comes next.
	row, column int
	ended       bool
}

// next returns a row, or nil after the last. Rows and cells that the file leaves out cost nothing.
func (s *sheet) next() (*record, error) {
	current, err := s.readRow()
	if err != nil {
		return nil, fmt.Errorf("the sheet %q is damaged near row %d (%w); save the workbook again", s.title, s.row, err)
	}
	return current, nil
}

func (s *sheet) readRow() (*record, error) {
	current := new(record)
	for !s.ended {
		token, err := s.xml.RawToken()
		if err != nil {
			return nil, err
		}
		switch element := token.(type) {
		case xml.StartElement:
			switch element.Name.Local {
			case "row":
				at, _ := strconv.Atoi(attribute(element, "r")) // 0 where it has none
				s.row = cmp.Or(at, s.row+1)
				s.column = 0
			case "c":
				if err := s.readCell(element, current); err != nil {
					return nil, err
				}
			}
		case xml.EndElement:
			switch element.Name.Local {
			case "row":
				current.at = s.row
				return current, nil
			case "sheetData", "worksheet", "chartsheet", "dialogsheet":
				s.ended = true
			}
		}
	}
	return nil, nil
}

// readCell adds a cell to its row, unless it has neither a value nor a formula.
func (s *sheet) readCell(start xml.StartElement, row *record) (err error) {
	s.column++
	if name := attribute(start, "r"); name != "" {
		if s.column, _, err = excelize.CellNameToCoordinates(name); err != nil {
			return err
		}
	}
	content, err := readContent(s.xml, "c")
	if err != nil {
		return err
	}
	kind := attribute(start, "t")
	stored := content.value
	switch {
	case kind == "s" && stored != "":
		index, err := strconv.Atoi(strings.TrimSpace(stored))
		if err != nil || index < 0 || index >= len(s.book.strings) {
			return fmt.Errorf("it has no shared string %.20q", stored)
		}
		stored = s.book.strings[index]
	case kind == "inlineStr":
		stored = cmp.Or(content.text, stored)
	}
	if stored != "" || content.hasFormula {
		style, _ := strconv.Atoi(attribute(start, "s")) // 0 where it has none
		row.put(s.column-1, s.book.formats.cellValue(stored, kind, style))
	}
	return nil
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func readSharedStrings(decoder *xml.Decoder) (shared []string, err error) {
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return shared, nil
		} else if err != nil {
			return nil, err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "si" {
			content, err := readContent(decoder, "si")
			if err != nil {
				return nil, err
			}
			shared = append(shared, content.text)
		}
	}
}

// cellContent is what a cell or a shared string holds. Its text may come in several runs, each with its own font.
type cellContent struct {
	value, text string
	hasFormula  bool
}

// readContent reads up to the end of the element that has just begun.
func readContent(decoder *xml.Decoder, name string) (content cellContent, err error) {
	var value, text strings.Builder
	var within string
	phonetic := false // a guide to pronunciation, which is no part of the text
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return content, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			within = token.Name.Local
			phonetic = phonetic || within == "rPh"
			content.hasFormula = content.hasFormula || within == "f"
		case xml.CharData:
			if within == "v" {
				value.Write(token)
			} else if within == "t" && !phonetic {
				text.Write(token)
			}
		case xml.EndElement:
			if token.Name.Local == name {
				content.value = value.String()
				content.text = unescape(text.String())
				return content, nil
			}
			within = ""
			if token.Name.Local == "rPh" {
				phonetic = false
			}
		}
	}
}

// Excel writes a character that XML cannot hold by its code, as in _x000D_.
var escapedCharacter = regexp.MustCompile(`_x[0-9a-fA-F]{4}_`)

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapedCharacter.ReplaceAllStringFunc(text, func(escaped string) string {
		character, _ := strconv.Unquote(`"\u` + escaped[2:6] + `"`) // a code that is no character is dropped
		return character
	})
}
