package dataset

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/rltool/rltool/internal/base/text"
)

const maxWorkbookBytes = 4 << 30 // unpacked

// A workbook is an .xlsx file: a zip archive of XML parts.
//
// Its sheets are streamed here, and excelize only applies number formats. That library's own iterator gives a cell
// either as stored or as shown, and its type only by loading the whole sheet, with every gap filled in.
type workbook struct {
	parts   map[string]*zip.File // by their names in lower case
	sheets  []sheetName
	strings []string
	formats *numberFormats
}

type sheetName struct{ title, part string }

// readWorkbook reads the first sheet that has a header, else the first that has anything.
func (r *fileReader) readWorkbook(file *os.File) error {
	book, err := openWorkbook(file)
	if err != nil {
		return fmt.Errorf("this is a zip archive, but no .xlsx workbook that can be read (%w); "+
			"if it holds data files, unpack it with `unzip`", err)
	}
	var headed, filled []sheetName
	for _, sheet := range book.sheets {
		err := book.withSheet(sheet, func(next func() (*record, error)) error {
			top, err := firstRecords(next)
			if findHeader(top, r.mapping) >= 0 {
				headed = append(headed, sheet)
			} else if top != nil {
				filled = append(filled, sheet)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	sheets := append(headed, filled...)
	if sheets == nil {
		return errors.New("it has no sheet with cells; save it as an .xlsx workbook")
	}
	var others []string
	for _, sheet := range sheets[1:] {
		others = append(others, sheet.title)
	}
	if others != nil {
		r.notice("read the sheet %q, and not %q", sheets[0].title, others)
	}
	return book.withSheet(sheets[0], r.readTable)
}

func openWorkbook(file *os.File) (*workbook, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, err
	}
	book := &workbook{parts: map[string]*zip.File{}}
	room := uint64(maxWorkbookBytes)
	for _, part := range archive.File {
		if part.UncompressedSize64 > room { // archive/zip holds a part to the size that it declares
			return nil, fmt.Errorf("unpacked, it is over the limit of %d GB", maxWorkbookBytes>>30)
		}
		room -= part.UncompressedSize64
		book.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	return book, book.readIndex()
}

// readIndex finds the sheets, and reads what they share: strings and number formats.
func (b *workbook) readIndex() error {
	root, err := b.linksOf("")
	if err != nil {
		return err
	}
	main := root.byType["officeDocument"]
	links, err := b.linksOf(main)
	if err != nil {
		return err
	}
	var index struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name string `xml:"name,attr"`
			Link string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := b.decode(main, &index); err != nil {
		return err
	}
	for _, sheet := range index.Sheets {
		b.sheets = append(b.sheets, sheetName{sheet.Name, links.byID[sheet.Link]})
	}
	var styles []byte
	err = b.withOptionalPart(links.byType["styles"], "xl/styles.xml", func(in io.Reader) (err error) {
		styles, err = io.ReadAll(in)
		return err
	})
	if err != nil {
		return err
	}
	if b.formats, err = newNumberFormats(styles, index.Properties.Date1904); err != nil {
		return err
	}
	return b.withOptionalPart(links.byType["sharedStrings"], "xl/sharedStrings.xml", func(in io.Reader) (err error) {
		b.strings, err = readSharedStrings(newXMLDecoder(in))
		return err
	})
}

// links are the parts that a part refers to. A type is known by its last word.
type links struct{ byID, byType map[string]string }

// linksOf takes the empty name for the archive itself.
func (b *workbook) linksOf(part string) (links, error) {
	var list struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	folder, name := path.Split(part)
	err := b.decode(folder+"_rels/"+name+".rels", &list)
	found := links{byID: map[string]string{}, byType: map[string]string{}}
	for _, link := range list.Relationship {
		target, absolute := strings.CutPrefix(strings.ReplaceAll(link.Target, `\`, "/"), "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		found.byID[link.ID] = target
		found.byType[path.Base(link.Type)] = target
	}
	return found, err
}

func (b *workbook) decode(name string, into any) error {
	return b.withPart(name, func(in io.Reader) error { return newXMLDecoder(in).Decode(into) })
}

// withOptionalPart reads the part that the workbook links to, else the usual one, else none.
func (b *workbook) withOptionalPart(linked, usual string, read func(io.Reader) error) error {
	for _, name := range []string{linked, usual} {
		if b.parts[strings.ToLower(name)] != nil {
			return b.withPart(name, read)
		}
	}
	return nil
}

func (b *workbook) withPart(name string, read func(io.Reader) error) error {
	part := b.parts[strings.ToLower(name)]
	if part == nil {
		return fmt.Errorf("it lacks the part %q", name)
	}
	in, err := part.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	return read(in)
}

func (b *workbook) withSheet(name sheetName, read func(next func() (*record, error)) error) error {
	return b.withPart(name.part, func(in io.Reader) error {
		rows := &sheet{book: b, title: name.title, xml: newXMLDecoder(in)}
		return read(rows.next)
	})
}

func newXMLDecoder(in io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(in)
	decoder.CharsetReader = func(name string, in io.Reader) (io.Reader, error) { return text.NewReader(in, name) }
	return decoder
}
