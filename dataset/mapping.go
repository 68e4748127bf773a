package dataset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// A mapping is the columns that the user named, and the edition that finds the rest.
type mapping struct {
	*edition
	// question has the columns of the template, where there is one.
	question         []string
	template         template
	answer, solution string
	// answerRole is the role under which the answer's column was named.
	answerRole string
	longGolds  bool
}

// These roles name the answer's column, and say how to read it.
const (
	indexFromZero = "index0"
	indexFromOne  = "index1"
	anyOfList     = "accepted"
	allOfList     = "parts"
	wholeJSON     = "json"
)

var answerRoles = []string{"answer", indexFromZero, indexFromOne, anyOfList, allOfList, wholeJSON}

func newMapping(options Options) (m mapping, err error) {
	m.edition = editions[cmp.Or(options.Rules, LatestRules)]
	if m.edition == nil {
		return m, usage.Errorf("the run read its data by the rules of a later rltool; upgrade this one")
	}
	if options.ForWorlds {
		m.edition = m.suitedToWorlds()
	}
	m.longGolds = options.LongGolds && m.richGolds
	for item := range strings.SplitSeq(options.Map, ",") {
		switch role, columns, _ := strings.Cut(strings.TrimSpace(item), "="); {
		case options.Map == "":
		case columns == "":
			return m, usage.Errorf("--map %q must look like question=A+B,answer=C", options.Map)
		case role == "question":
			m.question = strings.Split(columns, "+")
		case role == "solution":
			m.solution = columns
		case slices.Contains(answerRoles, role):
			m.answer = columns
			m.answerRole = role
		default:
			return m, usage.Unknown("--map role", role, append([]string{"question", "solution"}, answerRoles...)...)
		}
	}
	if options.Prompt != "" {
		m.template = parseTemplate(options.Prompt)
		m.question = m.template.columns()
		if m.question == nil {
			return m, usage.Errorf("--prompt %q names no column, so every question would be the same; "+
				"write one in braces, as in {question}", options.Prompt)
		}
	}
	return m, nil
}

// byPosition reports whether the user gave the question's columns by number, as for a table without a header.
func (m mapping) byPosition() bool {
	notNumber := func(name string) bool {
		_, err := strconv.Atoi(name)
		return err != nil
	}
	return m.question != nil && !slices.ContainsFunc(m.question, notNumber)
}

// within leaves out the named columns that this row lacks, since a later row may have them.
func (m mapping) within(row Columns) mapping {
	if !m.everyRow {
		return m
	}
	present := slices.DeleteFunc(slices.Clone(m.question), func(name string) bool { return findAny(row, name) == "" })
	if len(present) > 0 {
		m.question = present
	}
	if findAny(row, m.answer) == "" {
		m.answer = ""
	}
	if findAny(row, m.solution) == "" {
		m.solution = ""
	}
	return m
}

func hasQuestion(row Columns, m mapping) bool {
	_, err := findLayout(row, m.within(row), true)
	return err == nil
}
