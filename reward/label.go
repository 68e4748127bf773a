package reward

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
)

// Classes are those of a task of classification. The label reward scores 1 for a reply that names the gold's alone.
type Classes struct {
	// byName gives the class for each of its names, as plainName writes them. names has those, the longest first.
	byName map[string]string
	names  []string
	// listed is true if the user has named the classes, and lettered if all are a choice's letters.
	listed, lettered bool
}

// labelPart reads "A|B|C". Without a list the classes are the golds, which [Mix.Prepare] brings.
func labelPart(list string, _ Options) (Part, error) {
	c := &Classes{byName: map[string]string{}, listed: list != ""}
	if c.listed {
		for class := range strings.SplitSeq(list, "|") {
			c.add(class, strings.TrimSpace(class))
		}
		if len(c.byName) < 2 {
			return Part{}, usage.Errorf("label:%s must list two classes or more, as in label:spam|ham; "+
				"label alone takes them from the golds", list)
		}
		c.index()
	}
	return Part{Name: "label", Reward: byMatch{c}}, nil
}

// Classes returns those of the label reward, or nil if the mix has none.
func (m Mix) Classes() *Classes {
	for _, part := range m {
		if classes := part.classes(); classes != nil {
			return classes
		}
	}
	return nil
}

func (p Part) classes() *Classes {
	matches, _ := p.Reward.(byMatch)
	classes, _ := matches.matcher.(*Classes)
	return classes
}

// Len counts the classes.
func (c *Classes) Len() int { return len(slices.Compact(slices.Sorted(maps.Values(c.byName)))) }

// learn adds the golds as classes. An accepted answer that is no class is another name for its gold's.
func (c *Classes) learn(problems []dataset.Problem) {
	if !c.listed {
		for _, problem := range problems {
			c.add(problem.Gold, problem.Gold)
		}
	}
	c.index()
	if c.lettered { // an option's text stands for another letter in each problem
		return
	}
	for _, problem := range problems {
		for _, name := range problem.Accepted {
			c.add(name, c.Of(problem.Gold))
		}
	}
	c.index()
}

func (c *Classes) add(name, class string) {
	if name = plainName(name); name != "" && class != "" && c.byName[name] == "" {
		c.byName[name] = class
	}
}

func (c *Classes) index() {
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	c.names = slices.SortedFunc(maps.Keys(c.byName), longestFirst)
	c.lettered = !slices.ContainsFunc(c.names, func(name string) bool {
		_, isLetter := goldChoice(c.byName[name])
		return !isLetter
	})
}

// Of returns the class that has a name, in any case and spacing, or "".
func (c *Classes) Of(name string) string { return c.byName[plainName(name)] }

// IsRight reports whether a class is the problem's gold, or an accepted answer.
func (c *Classes) IsRight(class string, problem dataset.Problem) bool {
	return class != "" && slices.ContainsFunc(rightAnswers(problem), func(a string) bool { return c.Of(a) == class })
}

func (c *Classes) match(output string, problem dataset.Problem) float64 {
	if c.IsRight(c.Read(output, problem), problem) {
		return 1
	}
	return 0
}

func (c *Classes) checkGold(problem dataset.Problem) error {
	switch {
	case c.names == nil:
		return errors.New("it knows no classes; list them, as in label:spam|ham, or call Mix.Prepare first")
	case c.Of(problem.Gold) == "":
		return unfitGold(problem, "is none of the classes", "answer")
	}
	return nil
}

// Read returns the one class that a reply names. It is "" if the reply names none or several, or denies the one.
// Only the reasoning before a marked answer may name others.
func (c *Classes) Read(output string, problem dataset.Problem) string {
	r := readReply(output, problem.Question)
	if c.lettered { // "a" is also a word
		return c.Of(r.readChoice().Answer)
	}
	from := 0
	for _, m := range r.marks[max(0, len(r.marks)-maxMarks):] {
		if c.namedIn(r.text[m.start:m.end]) != nil {
			from = m.start
			break
		}
	}
	if denied(beforeMarkup(r.lower[:from]), "") {
		return ""
	}
	named := slices.Compact(c.namedIn(r.text[from:]))
	if len(named) != 1 {
		return ""
	}
	return named[0]
}

// namedIn returns the class of each name in a text, and "" for one that is denied.
// A longer name hides those inside it, so "not spam" does not name "spam" too.
func (c *Classes) namedIn(text string) (classes []string) {
	text = plainLabel(text)
	taken := make([]bool, len(text))
	for _, name := range c.names {
		for end := range endsOf(text, name) {
			start := end - len(name)
			if taken[start] || taken[end-1] || !standsApart(text[:start], name, text[end:]) {
				continue
			}
			for i := start; i < end; i++ {
				taken[i] = true
			}
			before := beforeMarkup(text[:start])
			if denied(before, text[end:]) || labelDenial.MatchString(tail(before, 20)) {
				classes = append(classes, "")
			} else {
				classes = append(classes, c.byName[name])
			}
		}
	}
	return classes
}

var (
	// These deny a word, and the grader's rules, which are for numbers, lack them.
	labelDenial = regexp.MustCompile(`(?:\bnon|(?:\bnot|n['’]t) (?:an?|very|so|that|at all)|不|非)$`)
	innerHyphen = regexp.MustCompile(`(\pL)-(\pL)`)
	// A number goes on to the left by its sign or its whole part, and to the right by its decimals.
	numberBefore = regexp.MustCompile(`(?:-|\d\.)$`)
	numberAfter  = regexp.MustCompile(`^\.\d`)
)

// plainLabel ignores case, width, and whether words are joined by spaces, hyphens or underscores.
// It keeps other punctuation, since C, C++ and C# are three classes.
func plainLabel(text string) string {
	text = strings.ReplaceAll(folded(plainDigits(text)), "_", " ")
	return strings.Join(strings.Fields(innerHyphen.ReplaceAllString(text, "$1 $2")), " ")
}

// plainName also drops a closing full stop, which a reply need not repeat.
func plainName(name string) string { return strings.TrimSuffix(plainLabel(name), ".") }

// standsApart is false of a name that is only a piece of a word or of a number.
func standsApart(before, name, after string) bool {
	previous, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(name)
	last, _ := utf8.DecodeLastRuneInString(name)
	next, _ := utf8.DecodeRuneInString(after)
	switch {
	case inSpacedWord(previous) && inSpacedWord(first), inSpacedWord(last) && inSpacedWord(next):
		return false
	case unicode.IsDigit(first) && numberBefore.MatchString(tail(before, 2)):
		return false
	}
	return !unicode.IsDigit(last) || !numberAfter.MatchString(after)
}

// inSpacedWord leaves out Korean too, which joins its endings to a word.
func inSpacedWord(r rune) bool {
	inWord := unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	return inWord && !isUnspaced(r) && !unicode.Is(unicode.Hangul, r)
}
