package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// ErrOnlyTests is the cause of the error where a gold is required of a row that has tests in its place.
var ErrOnlyTests = errors.New("the row has tests and no gold; train and eval take it as it is, with --reward tests")

// testColumns says where a file of programming problems keeps its tests.
type testColumns struct {
	// MBPP has a list of asserts, and code that runs before them. Its harder tests and its origin are not used.
	asserts, imports, setup, challenges, origin string
	// HumanEval has the start of a function, that function's name, and a program that defines check(function).
	starter, function, check string
}

func (t testColumns) found() bool { return t != testColumns{} }

func (t testColumns) names() []string {
	return []string{t.asserts, t.imports, t.setup, t.challenges, t.origin, t.starter, t.function, t.check}
}

// findTests recognises the columns of MBPP and HumanEval, and gives roles to those that no other layout has.
func (l *layout) findTests(row Columns) {
	if !l.readsTests {
		return
	}
	humanEval := testColumns{
		starter:  findAny(row, "prompt"),
		function: findAny(row, "entrypoint"),
		check:    findAny(row, "test"),
	}
	asserts := findAny(row, "testlist")
	list, _ := parseCell(valueAt(row, asserts)).([]any) // a table's header has none
	switch {
	case asserts != "" && (len(list) == 0 || hasAssert(codeLines(list))):
		l.tests = testColumns{
			asserts:    asserts,
			imports:    findAny(row, "testimports"),
			setup:      findAny(row, "testsetupcode"),
			challenges: findAny(row, "challengetestlist"),
			origin:     findAny(row, "sourcefile"),
		}
	case humanEval.starter != "" && humanEval.function != "" && humanEval.check != "":
		l.tests = humanEval
	default:
		return
	}
	if text := findAny(row, "text"); l.question == nil && text != "" {
		l.question = []string{text}
	}
	l.solution = cmp.Or(l.solution, findAny(row, "canonicalsolution", "code"))
}

// readTests gives a problem its tests, and puts its question and its reference code in the form of a chat.
func (l *layout) readTests(d *draft, row Columns) (err error) {
	d.ID = cmp.Or(d.ID, cellText(valueAt(row, "taskid")))
	if l.tests.asserts != "" {
		err = l.readAsserts(d, row)
	} else {
		err = l.readCheck(d, row)
	}
	if d.Solution != "" && !strings.Contains(d.Solution, "```") {
		d.Solution = fenced(d.Solution)
	}
	return err
}

func (l *layout) readAsserts(d *draft, row Columns) error {
	asserts := codeLines(valueAt(row, l.tests.asserts))
	if !hasAssert(asserts) {
		return fmt.Errorf("field %q: it is no list of tests; fill it in or remove the row", l.tests.asserts)
	}
	setup := append(codeLines(valueAt(row, l.tests.imports)), cellText(valueAt(row, l.tests.setup)))
	d.Tests = &Tests{Code: strings.TrimSpace(strings.Join(append(setup, asserts...), "\n"))}
	// Only the tests name the function. The others stay hidden, or a table of their answers would pass.
	if l.template == nil {
		d.Question += "\nYour code should pass this test:\n" + asserts[0]
	}
	return nil
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

func (l *layout) readCheck(d *draft, row Columns) error {
	function := cellText(valueAt(row, l.tests.function))
	check := cellText(valueAt(row, l.tests.check))
	if !identifier.MatchString(function) {
		return fmt.Errorf("field %q: %.40q is not the name of a function", l.tests.function, function)
	}
	if !strings.Contains(check, "def check(") {
		return fmt.Errorf("field %q: it must define check(candidate), as HumanEval's tests do", l.tests.check)
	}
	starter := cellText(valueAt(row, l.tests.starter))
	d.Tests = &Tests{Code: check + "\n\ncheck(" + function + ")", Function: function}
	if !strings.Contains(starter, "def "+function) { // the prompt is prose
		return nil
	}
	d.Tests.Starter = starter + "\n"
	if l.template == nil && d.Question == starter {
		d.Question = "Complete this Python function.\n\n" + fenced(starter)
	}
	body, _ := valueAt(row, l.solution).(string)
	if first := strings.TrimLeft(body, "\r\n"); strings.IndexFunc(first, unicode.IsSpace) == 0 {
		d.Solution = d.Tests.Starter + strings.TrimRightFunc(body, unicode.IsSpace)
	}
	return nil
}

// codeLines reads a list of texts, which a CSV cell may spell out.
func codeLines(value any) (lines []string) {
	list, _ := parseCell(value).([]any)
	for _, item := range list {
		if line := cellText(item); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// hasAssert tells tests from other things of that name, such as inputs and outputs, which any code would pass.
func hasAssert(lines []string) bool { return strings.Contains(strings.Join(lines, "\n"), "assert") }

func fenced(code string) string { return "```python\n" + code + "\n```" }

// mbppSplits are those of MBPP's authors, each with its last task_id.
var mbppSplits = []struct {
	name   string
	lastID int
}{{"prompt", 10}, {Test, 510}, {Validation, 600}, {Train, 974}}

// splitAsMBPP gives a source without splits those of MBPP, if it has MBPP's columns, and ids in all three.
func (s *Source) splitAsMBPP() {
	splits := map[string][]Problem{}
	for _, p := range s.whole {
		if p.Tests == nil || p.Tests.Function != "" {
			return
		}
		id, _ := strconv.Atoi(cellText(valueAt(p.Columns, "taskid")))
		if id < 1 || id > mbppSplits[len(mbppSplits)-1].lastID {
			return
		}
		for _, split := range mbppSplits {
			if id <= split.lastID {
				splits[split.name] = append(splits[split.name], p)
				break
			}
		}
	}
	if slices.ContainsFunc([]string{Train, Validation, Test}, func(name string) bool { return splits[name] == nil }) {
		return
	}
	s.whole, s.splits, s.aliases = nil, splits, nil
	s.Layout += ", splits = MBPP's, by task_id"
}
