package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
)

// pdfReaders run PDFium as WebAssembly, which needs no C compiler, and sees no files. Compiling it takes a few seconds.
var pdfReaders = sync.OnceValues(func() (pdfium.Pool, error) {
	return webassembly.Init(webassembly.Config{
		MaxTotal: runtime.NumCPU(),
		FSConfig: wazero.NewFSConfig(),
		Stdout:   io.Discard,
		Stderr:   io.Discard,
	})
})

// PDFium writes U+0002 for a hyphen that splits a word between two lines.
var pdfMarks = strings.NewReplacer("\r\n", "\n", "\x02", "")

func readPDF(raw []byte, _ string) (blocks []Block, err error) {
	pages, err := pagesOf(raw)
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as a PDF: %.200w", err)
	}
	for i, page := range pages {
		if content := strings.TrimSpace(pdfMarks.Replace(page)); content != "" {
			blocks = append(blocks, Block{Text: content, Page: i + 1})
		}
	}
	if len(blocks) == 0 {
		return nil, errors.New("it has no text; if it is a scan, run OCR on it")
	}
	return blocks, nil
}

func pagesOf(raw []byte) (pages []string, err error) {
	pool, err := pdfReaders()
	if err != nil {
		return nil, err
	}
	reader, err := pool.GetInstanceWithContext(context.Background())
	if err != nil {
		return nil, err
	}
	defer reader.Close() // and its document
	file, err := reader.OpenDocument(&requests.OpenDocument{File: &raw})
	if err != nil {
		return nil, err
	}
	count, err := reader.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: file.Document})
	if err != nil {
		return nil, err
	}
	for i := range count.PageCount {
		byIndex := &requests.PageByIndex{Document: file.Document, Index: i}
		page, err := reader.GetPageText(&requests.GetPageText{Page: requests.Page{ByIndex: byIndex}})
		if err != nil {
			return nil, err
		}
		pages = append(pages, page.Text)
	}
	return pages, nil
}
