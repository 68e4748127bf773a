package number

import (
	"math/big"
	"strings"
	"unicode/utf8"
)

// addWordValues adds the words to values, as from, from+step and so on, and returns values.
func addWordValues(values map[string]int64, from, step int64, words string) map[string]int64 {
	for i, word := range strings.Fields(words) {
		values[word] = from + int64(i)*step
	}
	return values
}

var (
	belowHundred = addWordValues(
		addWordValues(map[string]int64{}, 0, 1, `zero one two three four five six seven eight nine ten
			eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen`),
		20, 10, "twenty thirty forty fifty sixty seventy eighty ninety")
	multipliers  = map[string]int64{"hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
	denominators = addWordValues(
		map[string]int64{"half": 2, "halve": 2, "quarter": 4, "sixteenth": 16, "twentieth": 20, "hundredth": 100,
			"thousandth": 1000},
		3, 1, "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth")
)

func lettersEnd(text string, i int) int {
	for i < len(text) && isLetter(text[i]) {
		i++
	}
	return i
}

// nextWord returns the word after the space or hyphen at i, or "".
func nextWord(text string, i int) (word string, end int) {
	if i >= len(text) || text[i] != ' ' && text[i] != '-' {
		return "", i
	}
	end = lettersEnd(text, i+1)
	return text[i+1 : end], end
}

// spelledAt reads a number in English words, from the start of a word.
func spelledAt(text string, i int) (Match, bool) {
	m := Match{Start: i, Spelled: true}
	if strings.IndexByte("aefhnostz", text[i]) < 0 { // the first letters of the number words
		return m, false
	}
	whole, end := cardinal(text, i)
	if end > i {
		m.computed = big.NewRat(whole, 1)
		m.End = end
		m.readDecimals(text)
		return m, whole != 0 || !strings.HasSuffix(text[:i], "below ") // "below zero" is a sign
	}
	// "A half" is a number only where it ends a clause, so not in "a third day" or "half of them".
	end = lettersEnd(text, i)
	switch text[i:end] {
	case "a":
		m.computed, m.End = spelledFraction(text, Match{End: end, Spelled: true, numerator: "1"})
	case "half":
		m.computed = big.NewRat(1, 2)
		m.End = end
	}
	return m, m.computed != nil && !strings.HasPrefix(text[m.End:], " ") && !strings.HasPrefix(text[m.End:], "-")
}

// cardinal reads "two hundred and forty-one", and returns i as the end where there is no number.
func cardinal(text string, i int) (value int64, end int) {
	wordEnd := lettersEnd(text, i)
	group, known := belowHundred[text[i:wordEnd]]
	if !known && text[i:wordEnd] == "a" {
		next, _ := nextWord(text, wordEnd)
		group = 1
		known = multipliers[next] > 0
	}
	if !known {
		return 0, i
	}
	// room is the limit on what may be added next, so that "one two" is two numbers.
	room := roomAfter(group)
	largest := int64(1e15)
	for end = wordEnd; ; end = wordEnd {
		var word string
		word, wordEnd = nextWord(text, end)
		if word == "and" && room >= 100 {
			word, wordEnd = nextWord(text, wordEnd)
		}
		small, multiplier := belowHundred[word], multipliers[word]
		switch {
		case small > 0 && small < room:
			group += small
			room = roomAfter(small)
		case multiplier == 100 && group > 0 && group < 100:
			group *= 100
			room = 100
		case multiplier > 100 && multiplier < largest && group > 0:
			value += group * multiplier
			group = 0
			room = 100
			largest = multiplier
		default:
			return value + group, end
		}
	}
}

func roomAfter(small int64) int64 {
	if small >= 20 {
		return 10
	}
	return 0
}

// readDecimals reads on from "two" to "two point five".
func (m *Match) readDecimals(text string) {
	word, end := nextWord(text, m.End)
	if word != "point" {
		return
	}
	for place := int64(10); place < 1e15; place *= 10 {
		word, end = nextWord(text, end)
		digit, known := belowHundred[word]
		if !known || digit > 9 {
			return
		}
		m.computed = m.computed.Add(m.computed, big.NewRat(digit, place))
		m.End = end
	}
}

// spelledFraction extends "two" or "2" to "two thirds".
// "5 third graders" and "3 quarters", which are coins, stay counts.
func spelledFraction(text string, m Match) (*big.Rat, int) {
	word, end := nextWord(text, m.End)
	singular, plural := strings.CutSuffix(word, "s")
	denominator := denominators[singular]
	if denominator == 0 {
		return nil, m.End
	}
	count := m.absValue()
	next, _ := nextWord(text, end)
	coins := singular == "quarter" && !m.Spelled && next != "of"
	if coins || !count.IsInt() || !plural && (count.Cmp(big.NewRat(1, 1)) != 0 || strings.HasPrefix(next, "grade")) {
		return nil, m.End
	}
	return count.Quo(count, big.NewRat(denominator, 1)), end
}

var (
	hanDigits      = addWordValues(map[string]int64{"两": 2, "〇": 0}, 0, 1, "零 一 二 三 四 五 六 七 八 九")
	hanMultipliers = map[string]int64{"十": 10, "百": 100, "千": 1000, "万": 1e4}
	foreignWords   = func() map[string]int64 {
		values := map[string]int64{}
		for _, words := range []string{
			"eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
			"un deux trois quatre cinq six sept huit neuf dix onze douze",
			"uno dos tres cuatro cinco seis siete ocho nueve diez once doce",
		} {
			addWordValues(values, 1, 1, words)
		}
		return values
	}()
)

// Foreign reads the number that opens lower-case text, if it is in Chinese numerals, or a German, French or Spanish
// word up to twelve. These are too like other words to be looked for in prose, so at most a unit may follow.
func Foreign(text string) (Match, bool) {
	word := strings.TrimRight(text, " .。*")
	if value, known := foreignWords[word]; known {
		return Match{End: len(word), Spelled: true, computed: big.NewRat(value, 1)}, true
	}
	var total, group, digit int64
	end := 0
	for _, r := range word[:min(len(word), 45)] {
		value, isNumeral := hanDigits[string(r)]
		multiplier := hanMultipliers[string(r)]
		switch {
		case isNumeral && digit == 0:
			digit = value
		case multiplier == 1e4 && total == 0:
			total = (group + digit) * multiplier
			group = 0
			digit = 0
		case multiplier > 0 && multiplier < 1e4:
			group += max(digit, 1) * multiplier
			digit = 0
		case isNumeral || multiplier > 0 || utf8.RuneCountInString(word[end:]) > 2:
			return Match{}, false
		default:
			return Match{End: end, Spelled: true, computed: big.NewRat(total+group+digit, 1)}, end > 0
		}
		end += utf8.RuneLen(r)
	}
	return Match{End: end, Spelled: true, computed: big.NewRat(total+group+digit, 1)}, end > 0
}
