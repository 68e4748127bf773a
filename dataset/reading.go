package dataset

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/text/encoding"

	"github.com/rltool/rltool/internal/usage"
)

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
