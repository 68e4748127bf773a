package document

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

func readWord(raw []byte, _ string) ([]Block, error) {
	archive, err := zip.NewReader(bytes.NewReader(raw), int64(len(raw)))
	if err != nil {
		return nil, errors.New("it is no Word file, or is damaged, or has a password")
	}
	levels := headingStyles(archive)
	var o outline
	mainPart := "word/document.xml"
	if found, _ := fs.Glob(archive, "word/document*.xml"); len(found) > 0 { // Word on the web numbers it
		mainPart = found[0]
	}
	for _, name := range []string{mainPart, "word/footnotes.xml", "word/endnotes.xml"} {
		part, err := unpack(archive, name)
		if err == nil {
			err = o.addWord(xml.NewDecoder(bytes.NewReader(part)), levels)
		}
		if name != mainPart && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("it cannot be read as a Word file: %w", err)
		}
	}
	return o.finish(), nil
}

func unpack(archive *zip.Reader, name string) ([]byte, error) {
	if info, err := fs.Stat(archive, name); err == nil && info.Size() > maxBytes {
		return nil, fmt.Errorf("it unpacks to over %d MB; split it", maxBytes>>20)
	}
	return fs.ReadFile(archive, name)
}

// headingStyles gives the level of each style's id. Ids are translated, so it goes by the name and the outline level.
func headingStyles(archive *zip.Reader) map[string]int {
	type value struct {
		Value string `xml:"val,attr"`
	}
	var sheet struct {
		Styles []struct {
			ID      string `xml:"styleId,attr"`
			Name    value  `xml:"name"`
			Outline value  `xml:"pPr>outlineLvl"`
		} `xml:"style"`
	}
	part, _ := unpack(archive, "word/styles.xml")
	_ = xml.Unmarshal(part, &sheet) // without styles the text is still worth having
	levels := map[string]int{}
	for _, style := range sheet.Styles {
		levels[style.ID] = outlineLevel(style.Outline.Value)
		if number, isHeading := strings.CutPrefix(strings.ToLower(style.Name.Value), "heading "); isHeading {
			levels[style.ID], _ = strconv.Atoi(number)
		}
	}
	return levels
}

// outlineLevel reads Word's levels, which count from 0, with 9 for body text.
func outlineLevel(value string) int {
	if level, err := strconv.Atoi(value); err == nil && level >= 0 && level < 9 {
		return level + 1
	}
	return 0
}

func (o *outline) addWord(decoder *xml.Decoder, levels map[string]int) error {
	level := 0
	for {
		token, err := decoder.Token()
		switch element := token.(type) {
		case xml.StartElement:
			switch element.Name.Local {
			case "t":
				var content string
				err = decoder.DecodeElement(&content, &element)
				o.write(content)
			case "del", "moveFrom", "pPrChange", "Fallback": // tracked changes' old text, and a text box's second copy
				err = decoder.Skip()
			case "pStyle":
				level = levels[valueOf(element)]
			case "outlineLvl":
				level = outlineLevel(valueOf(element))
			case "tab":
				o.write(" ")
			case "noBreakHyphen":
				o.write("-")
			case "br", "cr":
				o.endLine()
			case "tc":
				o.cells++
			}
		case xml.EndElement:
			switch element.Name.Local {
			case "p":
				o.endParagraph(level)
				level = 0
			case "tc":
				o.endCell()
			case "tr":
				o.endLine()
			case "tbl":
				o.endParagraph(0)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func valueOf(element xml.StartElement) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == "val" {
			return attribute.Value
		}
	}
	return ""
}
