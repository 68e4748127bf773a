package dataset

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/rltool/rltool/internal/base/text"
)

// The limits on one row.
const (
	maxRowBytes = 16 << 20
	maxNesting  = 64
)

var (
	errRowTooLarge = fmt.Errorf("the row is over the limit of %d MB; "+
		"if it holds many problems, write one on each line", maxRowBytes>>20)
	errTooDeep = fmt.Errorf("the row nests more than the limit of %d levels; flatten it", maxNesting)
)

// A positionError is an error at a line or row of a file.
type positionError struct {
	at  int
	err error
}

func (f positionError) Error() string { return f.err.Error() }
func (f positionError) Unwrap() error { return f.err }

// read picks the format by the content, since files are often misnamed.
func (r *fileReader) read(ctx context.Context, path string) (digest string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// Every format is read through this file, so closing it stops any of them, and a read that waits on a pipe.
	stop := context.AfterFunc(ctx, func() { _ = file.Close() })
	defer stop()
	hash := sha256.New()
	raw := bufio.NewReader(io.TeeReader(file, hash))
	switch kind := kindOf(raw); kind {
	case parquetFile:
		r.unit = "row"
		err = r.readParquet(file)
	case zipFile:
		r.unit = "row"
		err = r.readWorkbook(file)
	case arrowFile:
		r.unit = "row"
		err = r.readArrowFile(file)
	case gzipFile, zstdFile, bzip2File:
		err = r.readCompressed(ctx, kind, raw, formatExtension(path))
	default:
		err = r.readStream(raw, formatExtension(path))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, raw)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// readStream reads the formats that need no seeking.
func (r *fileReader) readStream(in *bufio.Reader, extension string) error {
	switch kind := kindOf(in); kind {
	case textFile:
		return r.readText(in, extension)
	case arrowStream:
		r.unit = "row"
		return r.readArrowStream(in)
	default:
		return kind.refusal()
	}
}

func (r *fileReader) readText(raw io.Reader, extension string) error {
	decoded, err := text.NewReader(raw, r.options.Encoding)
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(decoded, 256<<10)
	sample, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if isJSON(sample, extension) {
		return r.readJSON(in)
	}
	sampleIsWhole := err != nil
	return r.readDelimited(in, sample, sampleIsWhole)
}

// isJSON tells JSON from a delimited table, by a file's extension and the start of its text.
func isJSON(sample []byte, extension string) bool {
	if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) {
		return true
	}
	start := bytes.TrimSpace(sample)
	if bytes.HasPrefix(start, []byte("[")) {
		start = bytes.TrimSpace(start[1:])
	}
	if extension == ".csv" || extension == ".tsv" { // a cell may begin with a brace
		return bytes.HasPrefix(start, []byte(`{"`))
	}
	return bytes.HasPrefix(start, []byte("{"))
}
