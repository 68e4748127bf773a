package dataset

import (
	"cmp"
	"slices"
	"strings"
)

// A stemFinder reads each row as other runs may have read it, so that the problem is recognised under any options.
type stemFinder struct {
	own *layout
	// usual has each edition's layout under default options, if it has one.
	usual    []*layout
	released *layout
	// named is true if the user has named the question's columns, and plain if all these layouts show the same.
	named, plain bool
	// cells are the columns that may be part of a question.
	cells map[string]bool
}

func newStemFinder(s survey, own *layout, options Options) stemFinder {
	// The options have been checked, and a layout is nil for a file that cannot be read in that way.
	released, _ := newMapping(Options{Map: options.Map, Rules: FirstRules})
	// A programming problem's prompt is more than its question, and earlier editions read it only if told how.
	st := stemFinder{own: own, named: own.template != nil || released.question != nil || own.tests.found()}
	if own.tests.found() && released.question == nil && own.template == nil {
		released.question = own.question
	}
	st.released, _ = findLayout(s.rows[0], released, true)
	first, _ := findLayout(s.sample, mapping{edition: &firstEdition}, true)
	latest := own
	if st.named {
		latest, _, _ = s.layout(mapping{edition: &secondEdition}, true)
	}
	st.usual = slices.DeleteFunc([]*layout{first, latest}, func(l *layout) bool { return l == nil })
	st.plain = !st.named && !own.chat && !own.options.appended && own.showsSame(first) && own.showsSame(st.released)
	return st
}

// findStems gives a stem to each problem that needs one. rows has the row of each, and prompts its fingerprint.
func (r *fileReader) findStems(s survey, rows []Columns, prompts []Fingerprint) {
	if r.layout.edition == &firstEdition && r.layout.template == nil { // its runs have recorded their prompts
		return
	}
	st := newStemFinder(s, r.layout, r.options)
	// Rows with one prompt may differ in an unused column, by which another run's template has told them apart.
	counts := map[Fingerprint]int{}
	if r.unused != nil {
		for _, prompt := range prompts {
			counts[prompt]++
		}
	}
	for i, row := range rows {
		byCells := st.named || counts[prompts[i]] > 1
		if byCells && st.cells == nil {
			st.cells = questionCells(s.sample)
		}
		if byCells || !st.plain {
			r.problems[i].Stem = st.stem(row, r.problems[i], byCells)
		}
	}
	chooseStems(r.problems, prompts)
}

func (l *layout) showsSame(other *layout) bool {
	return other == nil || slices.Equal(l.shown, other.shown)
}

// questionCells goes by the names alone, so that it gives the same under any options.
func questionCells(sample Columns) map[string]bool {
	names := map[string]bool{}
	answerNames := slices.Concat(secondEdition.goldNames, secondEdition.solutionNames)
	excluded := append(answerNames, "system", "systemprompt")
	for _, column := range sample {
		if !isMetadata(column.Name) && !isRevealing(column.Name) && !slices.Contains(excluded, plainName(column.Name)) {
			names[column.Name] = true
		}
	}
	return names
}

// stem returns nil for a row that every reading gives the same prompt.
func (st stemFinder) stem(row Columns, p Problem, byCells bool) *stem {
	var usual []Problem
	for _, l := range st.usual {
		if l == st.own {
			usual = append(usual, p)
		} else {
			usual = append(usual, l.promptOf(row)...)
		}
	}
	var released []Problem
	if st.named || !st.usual[0].showsSame(st.released) {
		released = st.released.promptOf(row)
	}
	differs := func(other Problem) bool { return asksOtherThan(p, other) }
	if !byCells && !slices.ContainsFunc(slices.Concat(usual, released), differs) {
		return nil
	}
	found := &stem{Forms: fingerprintsOf(usual), Released: fingerprintsOf(released)}
	if !byCells {
		return found
	}
	if texts := st.cellTexts(row); texts != nil {
		if usual == nil { // the longest cell is mostly the question, and stays when a column is added
			found.Forms = append(found.Forms, fingerprintOf(Problem{Question: texts[0]}, false))
		}
		found.Forms = append(found.Forms, fingerprintOf(Problem{Question: strings.Join(texts, "\x00")}, false))
	}
	return found
}

// promptOf returns the row's problem as this layout puts it, or none.
func (l *layout) promptOf(row Columns) []Problem {
	var d draft
	if l == nil || l.readQuestion(&d, row) != nil {
		return nil
	}
	return []Problem{d.Problem}
}

func asksOtherThan(p Problem, other Problem) bool {
	same := func(a, b Message) bool { return a.Role == b.Role && a.Content == b.Content }
	return p.Question != other.Question || !slices.EqualFunc(p.Context, other.Context, same)
}

// cellTexts returns the texts of the cells that may be part of the question, the longest first.
func (st stemFinder) cellTexts(row Columns) (texts []string) {
	for _, column := range row {
		if st.cells[column.Name] && !isEmpty(column.Value) {
			texts = append(texts, render(column.Value))
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return texts
}

func fingerprintsOf(problems []Problem) (all []Fingerprint) {
	for _, p := range problems {
		all = append(all, fingerprintOf(p, false))
		if p.Context != nil {
			all = append(all, fingerprintOf(p, true))
		}
	}
	return all
}

// chooseStems gives each problem the plainest form that no other prompt in the file shares: many rows of a test
// ask "Which of the following is true?". The last resort is the whole prompt, whose fingerprints are given.
func chooseStems(problems []Problem, prompts []Fingerprint) {
	if !slices.ContainsFunc(problems, func(p Problem) bool { return p.Stem != nil }) {
		return
	}
	owners := map[Fingerprint]Fingerprint{} // by form, a prompt that has it
	shared := Known{}
	for i, p := range problems {
		forms := []Fingerprint{prompts[i]}
		if p.Stem != nil {
			forms = p.Stem.Forms
		} else if p.Context != nil {
			forms = append(forms, fingerprintOf(p, false))
		}
		for _, form := range forms {
			if owner, taken := owners[form]; taken && owner != prompts[i] {
				shared[form] = true
			}
			owners[form] = prompts[i]
		}
	}
	// Rows with one prompt get one id, so that repeats stay on one side. The least does not depend on their order.
	ids := map[Fingerprint]Fingerprint{}
	for i, p := range problems {
		if p.Stem == nil {
			continue
		}
		id := prompts[i]
		if at := slices.IndexFunc(p.Stem.Forms, func(form Fingerprint) bool { return !shared[form] }); at >= 0 {
			id = p.Stem.Forms[at]
		}
		ids[prompts[i]] = min(id, cmp.Or(ids[prompts[i]], id))
	}
	for i, p := range problems {
		if p.Stem != nil {
			p.Stem.ID = ids[prompts[i]]
		}
	}
}
