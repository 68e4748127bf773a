package reward

import (
	"strings"

	"github.com/rltool/rltool/internal/base/number"
)

// A request is what a question shows of its answer. The zero request shows nothing.
type request struct {
	// nouns are the singular words after "how many".
	nouns []string
	// unit is the one that the question names for its answer.
	unit unit
	// kind is the kind of unit that "how long" or the like asks for, or "%".
	kind string
	// sentence is the one that asks.
	sentence string
}

var (
	howMany = []string{
		"how many ", "number of ", "wie viele ", "wie viel ", "uántos ", "uántas ", "combien de ", "колько ", "多少",
	}
	beforeNoun = wordSet("more fewer less total extra additional other different")
	// These end the phrase that names what is counted.
	afterNoun = wordSet(`do does did is are was were will would can could should must has have had in on at to for from
		that which who per a an the and or if each he she they it with by than left so now after before`)
	askedKinds = []struct{ words, kind string }{
		{"what percent", "%"}, {"percentage", "%"}, {"how old", "time"},
		{"how much time", "time"}, {"how long", "time"},
		{"how far", "length"}, {"how tall", "length"}, {"how much money", "dollars"},
	}
)

func isNoun(word string) bool {
	return word != "" && !afterNoun[word] && !alternatives[word] && !prepositions[word] && word != "but"
}

// readRequest reads the question's last sentence that asks, or else its last.
func readRequest(question string) request {
	q := reply{text: strings.TrimSpace(question)}
	if end := max(strings.LastIndexByte(q.text, '?'), strings.LastIndex(q.text, "？")); end > 0 {
		q.text = head(q.text, end+60) // with room for "Answer in hours."
		q.lower = lowerASCII(q.text)
		return requestIn(q.lower[q.sentenceStart(end):], question)
	}
	q.lower = lowerASCII(q.text)
	return requestIn(q.lower[q.sentenceStart(max(0, len(q.text)-1)):], question)
}

func requestIn(sentence, question string) request {
	wants := request{sentence: sentence}
	for _, opener := range howMany {
		if _, phrase, found := strings.Cut(sentence, opener); found {
			wants.readNouns(phrase)
			break
		}
	}
	for at := range endsOf(sentence, "in ") {
		u, rest := readUnit(sentence[at:])
		plural := strings.HasSuffix(sentence[:len(sentence)-len(rest)], "s") || u.kind == "length" || u.kind == "mass"
		if hasAnySuffix(sentence[:at], " in ", "(in ") && u.kind != "" && plural &&
			hasAnyPrefix(rest+".", ",", "?", ".", ")") {
			wants.unit = u
		}
	}
	for _, k := range askedKinds {
		if wants.nouns == nil && strings.Contains(sentence, k.words) {
			wants.kind = k.kind
		}
	}
	if wants.nouns == nil && wants.kind == "" && strings.Contains(question, "$") &&
		containsAny(sentence, "how much", "cost", "price", "profit") {
		wants.kind = "dollars"
	}
	return wants
}

func (q *request) readNouns(phrase string) {
	for len(q.nouns) < 4 {
		word := nounIn(phrase)
		if !isNoun(word) && word != "of" {
			return
		}
		if !beforeNoun[word] && word != "of" {
			if q.nouns == nil {
				q.unit, _ = readUnit(phrase)
			}
			q.nouns = append(q.nouns, singular(word))
		}
		var more bool
		phrase, more = strings.CutPrefix(phrase[len(word):], " ")
		if !more {
			return
		}
	}
}

// fits reports whether the number is of what the question asks for.
func (q request) fits(m mention) bool {
	switch {
	case q.unit.kind != "" && m.unit.kind != "":
		return m.unit.kind == q.unit.kind && m.unit.size == q.unit.size && (q.unit.per == 0 || m.unit.per != 0)
	case q.kind == "%":
		return m.isPercentage()
	case q.kind != "":
		return m.unit.kind == q.kind
	}
	phrase := m.after
	for range 3 { // "14 old records"
		word := nounIn(phrase)
		if !isNoun(word) {
			break
		}
		for _, noun := range q.nouns {
			if noun == singular(word) {
				return true
			}
		}
		phrase = strings.TrimPrefix(phrase[len(word):], " ")
	}
	return false
}

// misses reports a number in minutes where the question asks for hours, or the like.
func (q request) misses(m mention) bool {
	return m.unit.kind != "" && m.unit.kind == q.unit.kind && m.unit.size != q.unit.size
}

func (r reply) asksFor(m mention) bool { return readRequest(r.question).fits(m) }

// asksAbout reports whether the question has a number in this unit, or asks for one.
func (r reply) asksAbout(u unit) bool {
	for _, stated := range questionNumbersOf(r.question) {
		if named, _ := readUnit(stated.after); named.kind == u.kind && len(nounIn(stated.after)) > 1 {
			return true
		}
		if written := stated.written; written != "" && written[0] == ' ' && units[nounIn(stated.after)] == u {
			return true
		}
	}
	return readRequest(r.question).unit.kind == u.kind
}

// A questionNumber is a number that the question states.
type questionNumber struct {
	rough float64
	// written is the text after it, and after is that without mark-up.
	written, after string
}

func questionNumbersOf(question string) (questionNumbers []questionNumber) {
	question = lowerASCII(plainDigits(question))
	questionNumbers = make([]questionNumber, 0, 8)
	for m := range number.InProse(question) {
		after := question[m.End:]
		plain := strings.TrimPrefix(afterMarkup(after), "-")
		questionNumbers = append(questionNumbers, questionNumber{rough: m.Float(), written: after, after: plain})
	}
	return questionNumbers
}
