package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/text/encoding"

	"github.com/rltool/rltool/internal/base/usage"
)

// A fileReader turns the rows of one file into problems. The reader of each format calls add.
type fileReader struct {
	options Options
	mapping mapping
	// unit is what positions count: "line", or "row" where there are no lines.
	unit string
	// delimiter is that of a table in text, which hints at how it writes numbers.
	delimiter rune

	// layout is that of the first row, until finish has seen them all.
	layout *layout
	rows   []Columns
	// rowPositions has the line of each row, and positions that of each problem.
	rowPositions, positions []int
	problems                []Problem
	// textGolds has the indexes of the problems whose gold is text that may be a number.
	textGolds       []int
	notices, unused []string
}

func openFile(ctx context.Context, path string, options Options) (*Source, error) {
	r := &fileReader{options: options, unit: "line"}
	var err error
	if r.mapping, err = newMapping(options); err != nil {
		return nil, err
	}
	digest, err := r.read(ctx, path)
	if err == nil {
		err = r.finish()
	}
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return nil, usage.Errorf("%s is not valid UTF-8 text; "+
			"name its encoding with --encoding, such as windows-1252 or gbk", path)
	}
	if f, ok := errors.AsType[positionError](err); ok {
		return nil, usage.Errorf("%s, %s %d: %w", path, r.unit, f.at, err)
	}
	if err != nil {
		return nil, usage.Errorf("%s: %w", path, err)
	}
	source := &Source{Name: path, SHA256: digest, Layout: r.layout.String(), Unused: r.unused, whole: r.problems}
	for _, notice := range r.notices {
		source.Notices = append(source.Notices, filepath.Base(path)+": "+notice)
	}
	return source, nil
}

// add keeps a row for finish. A file in whose first row no question is found is refused at once.
func (r *fileReader) add(at int, row Columns) (err error) {
	row = r.mapping.withQuestionColumn(row)
	if r.layout == nil {
		if r.layout, err = findLayout(row, r.mapping.within(row), true); err != nil {
			return err
		}
	}
	r.rows = append(r.rows, row)
	r.rowPositions = append(r.rowPositions, at)
	return nil
}

func (r *fileReader) notice(format string, args ...any) {
	r.notices = append(r.notices, fmt.Sprintf(format, args...))
}

// finish turns the rows into problems, and then does the work that needs all of them: numbers, duplicates and IDs.
func (r *fileReader) finish() error {
	if len(r.rows) == 0 {
		return errors.New("it holds no problems")
	}
	s := newSurvey(r.rows, r.delimiter != 0)
	layout, notices, err := s.layout(r.mapping, r.options.GoldOptional)
	if err != nil {
		return err
	}
	r.layout = layout
	r.notices = append(r.notices, notices...)
	kept, err := r.readRows()
	if err != nil {
		return err
	}
	if !r.options.ForWorlds { // an environment gets every column
		r.reportUnused(s.sample)
	}
	if err := r.readNumbers(); err != nil {
		return err
	}
	prompts := make([]Fingerprint, len(r.problems))
	ids := map[string]bool{}
	for i, problem := range r.problems {
		prompts[i] = fingerprintOf(problem, true)
		if problem.ID != "" {
			ids[problem.ID] = true
		}
	}
	if r.options.ForWorlds {
		r.suitToWorlds(kept)
	} else {
		r.reportDuplicates(prompts)
		r.findStems(s, kept, prompts)
	}
	if len(ids) < len(r.problems) { // the file's own IDs serve only if each problem has a different one
		assignIDs(r.problems, "row")
	}
	return nil
}

// readRows returns the rows that became problems.
func (r *fileReader) readRows() (kept []Columns, err error) {
	var remarks []string // in the order in which they first came
	counts := map[string]int{}
	firsts := map[string]int{} // the position of the first row with each remark
	total := len(r.rows)
	var firstLeftOut error
	r.problems = make([]Problem, 0, total)
	for i, row := range r.rows {
		at := r.rowPositions[i]
		d, err := r.layout.problem(row, r.options.GoldOptional)
		if left, ok := errors.AsType[skipError](err); ok {
			d.remarks = []string{"left out, as " + left.reason}
			firstLeftOut = cmp.Or(firstLeftOut, error(positionError{at, err}))
		} else if err != nil {
			return nil, positionError{at, err}
		} else {
			if d.goldIsText {
				r.textGolds = append(r.textGolds, len(r.problems))
			}
			kept = append(kept, row)
			r.problems = append(r.problems, d.Problem)
			r.positions = append(r.positions, at)
		}
		for _, remark := range d.remarks {
			counts[remark]++
			if counts[remark] == 1 {
				remarks = append(remarks, remark)
				firsts[remark] = at
			}
		}
	}
	if len(r.problems) == 0 {
		return nil, fmt.Errorf("%w, and no other row can be used either", firstLeftOut)
	}
	for _, remark := range remarks {
		r.notice("%d of %d rows (the first is at %s %d): %s", counts[remark], total, r.unit, firsts[remark], remark)
	}
	return kept, nil
}

func (r *fileReader) reportDuplicates(prompts []Fingerprint) {
	first := make(map[Fingerprint]int, len(prompts))
	var repeats []int
	for i, prompt := range prompts {
		if _, seen := first[prompt]; seen {
			repeats = append(repeats, i)
		} else {
			first[prompt] = i
		}
	}
	if repeats != nil {
		r.notice("duplicates: %d of %d problems repeat an earlier question, and are kept; "+
			"the first is at %s %d, which repeats %[3]s %[5]d",
			len(repeats), len(prompts), r.unit, r.positions[repeats[0]], r.positions[first[prompts[repeats[0]]]])
	}
}
