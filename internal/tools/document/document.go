// Package document reads the text and headings of Markdown, text, HTML, Word and PDF files.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/rltool/rltool/internal/base/text"
)

// maxBytes bounds a file, and what a Word file unpacks to.
const maxBytes = 64 << 20

// ErrNotText is the error for a binary file, or one in another encoding.
var ErrNotText = errors.New("it is not UTF-8 text")

// A Block is a heading, or the text between two headings. Blank lines separate its paragraphs.
type Block struct {
	Text string
	// Level is 1 for a top heading, and 0 for text.
	Level int
	// Page counts from 1 in a PDF, and is 0 elsewhere.
	Page int
}

type format func(raw []byte, encoding string) ([]Block, error)

var formats = map[string]format{
	".txt": readPlain, ".text": readPlain, ".rst": readPlain,
	".md": readMarkdown, ".markdown": readMarkdown,
	".html": readHTML, ".htm": readHTML, ".xhtml": readHTML,
	".docx": readWord, ".pdf": readPDF,
	".doc": readUnsupported, ".odt": readUnsupported, ".rtf": readUnsupported,
}

func formatOf(path string) format { return formats[strings.ToLower(filepath.Ext(path))] }

// Is reports whether a file's name is that of a document.
func Is(path string) bool { return formatOf(path) != nil }

// Load returns a file's bytes. Its error leaves naming the file to the caller.
func Load(folder fs.FS, name string) (raw []byte, err error) {
	info, err := fs.Stat(folder, name)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case info.Size() > maxBytes:
		err = fmt.Errorf("it is over %d MB", maxBytes>>20)
	default:
		raw, err = fs.ReadFile(folder, name)
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return raw, err
}

// Parse reads a file whose name passes [Is]. The encoding is that of text without a byte-order mark, or "" for UTF-8.
func Parse(name string, raw []byte, encoding string) ([]Block, error) {
	return formatOf(name)(raw, encoding)
}

func readPlain(raw []byte, encoding string) ([]Block, error) {
	content, err := decode(raw, encoding)
	return appendText(nil, content), err
}

func readUnsupported([]byte, string) ([]Block, error) {
	return nil, errors.New("this format is not read; save it as .docx")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func decode(raw []byte, name string) (string, error) {
	reader, err := text.NewReader(bytes.NewReader(raw), name)
	if err != nil {
		return "", err
	}
	decoded, err := io.ReadAll(reader)
	if errors.Is(err, encoding.ErrInvalidUTF8) || bytes.IndexByte(decoded, 0) >= 0 {
		return "", ErrNotText
	}
	return lineEnds.Replace(string(decoded)), err
}

func appendText(blocks []Block, content string) []Block {
	if strings.TrimSpace(content) == "" {
		return blocks
	}
	return append(blocks, Block{Text: strings.TrimRight(strings.TrimLeft(content, "\n"), " \t\n")})
}

func oneLine(content string) string { return strings.Join(strings.Fields(content), " ") }
