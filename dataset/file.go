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
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/rltool/rltool/internal/text"
	"github.com/rltool/rltool/internal/usage"
)

// The limits on one row.
const (
	maxRowBytes = 16 << 20
	maxNesting  = 64
)

var (
	errRowTooLarge = fmt.Errorf("the row is over the limit of %d MB; if it holds many problems, write one on each line", maxRowBytes>>20)
	errTooDeep     = fmt.Errorf("the row nests more than the limit of %d levels; flatten it", maxNesting)
)

// A fault is an error at a line or row of a file.
type fault struct {
	at  int
	err error
}

func (f fault) Error() string { return f.err.Error() }
func (f fault) Unwrap() error { return f.err }

// A reading turns the rows of one file into problems. The reader of each format calls add.
type reading struct {
	options Options
	mapping mapping
	// unit is what positions count: "line", or "row" where there are no lines.
	unit string
	// delimiter is that of a table in text, which hints at how it writes numbers.
	delimiter rune

	layout   *layout
	problems []Problem
	// positions has the line of each problem, and loose the indexes of those whose gold is text that may be a number.
	positions, loose []int
	notices          []string
}

func openFile(ctx context.Context, path string, options Options) (*Source, error) {
	r := &reading{options: options, unit: "line"}
	var err error
	if r.mapping, err = parseMapping(options.Map); err != nil {
		return nil, err
	}
	digest, err := r.read(ctx, path)
	if err == nil {
		err = r.finish()
	}
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return nil, usage.Errorf("%s is not valid UTF-8 text; name its encoding with --encoding, such as windows-1252 or gbk", path)
	}
	if f, ok := errors.AsType[fault](err); ok {
		return nil, usage.Errorf("%s, %s %d: %w", path, r.unit, f.at, err)
	}
	if err != nil {
		return nil, usage.Errorf("%s: %w", path, err)
	}
	source := &Source{Name: path, SHA256: digest, Layout: r.layout.String(), whole: r.problems}
	for _, notice := range r.notices {
		source.Notices = append(source.Notices, filepath.Base(path)+": "+notice)
	}
	return source, nil
}

// read picks the format by the content, since files are often misnamed.
func (r *reading) read(ctx context.Context, path string) (digest string, err error) {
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
	switch magic, _ := raw.Peek(4); string(magic) { // a shorter file is text
	case "PAR1":
		r.unit, err = "row", r.readParquet(file)
	case "PK\x03\x04":
		r.unit, err = "row", r.readWorkbook(file)
	case "\xd0\xcf\x11\xe0":
		err = errors.New("this is an old or encrypted Excel file; save it as .xlsx or .csv, without a password")
	default:
		err = r.readText(raw, strings.ToLower(filepath.Ext(path)))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, raw)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func (r *reading) readText(raw io.Reader, extension string) error {
	decoded, err := text.NewReader(raw, r.options.Encoding)
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(decoded, 256<<10)
	sample, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	start := bytes.TrimSpace(sample)
	if bytes.HasPrefix(start, []byte("[")) {
		start = bytes.TrimSpace(start[1:])
	}
	if bytes.HasPrefix(start, []byte("{")) && extension != ".csv" && extension != ".tsv" || bytes.HasPrefix(start, []byte(`{"`)) ||
		slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) {
		return r.readJSON(in)
	}
	return r.readDelimited(in, sample, err != nil)
}

func (r *reading) add(at int, row Columns) (err error) {
	if r.layout == nil {
		if r.layout, err = findLayout(row, r.mapping, r.options.GoldOptional); err != nil {
			return err
		}
		r.notices = append(r.notices, r.layout.notices(row)...)
	}
	problem, loose, err := r.layout.problem(row, r.options.GoldOptional)
	if err != nil {
		return fault{at, err}
	}
	if loose {
		r.loose = append(r.loose, len(r.problems))
	}
	r.problems, r.positions = append(r.problems, problem), append(r.positions, at)
	return nil
}

func (r *reading) notice(format string, args ...any) {
	r.notices = append(r.notices, fmt.Sprintf(format, args...))
}

// finish does what takes the whole file: numbers, duplicates and IDs.
func (r *reading) finish() error {
	if len(r.problems) == 0 {
		return errors.New("it holds no problems")
	}
	if err := r.readNumbers(); err != nil {
		return err
	}
	first, ids := make(map[uint64]int, len(r.problems)), map[string]bool{}
	var repeats []int
	for i, problem := range r.problems {
		if key := problem.key(); first[key] == 0 {
			first[key] = i + 1
		} else {
			repeats = append(repeats, i)
		}
		if problem.ID != "" {
			ids[problem.ID] = true
		}
	}
	if repeats != nil {
		r.notice("duplicates: %d of %d problems repeat an earlier question, and are kept; the first is at %s %d, which repeats %[3]s %[5]d",
			len(repeats), len(r.problems), r.unit, r.positions[repeats[0]], r.positions[first[r.problems[repeats[0]].key()]-1])
	}
	if len(ids) < len(r.problems) { // the file's own IDs serve only if each problem has a different one
		nameAll(r.problems, "row")
	}
	return nil
}
