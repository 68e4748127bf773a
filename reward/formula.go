package reward

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file tells a number that stands alone from one that is part of a formula.

var (
	operators = []string{"+", "*", "/", "^", "_", "×", "÷", "·", "⋅", "±", "∓", "√", "∛", "π", "∞", "|", "−", "-"}
	// Commands that may stand next to a number without making a formula of it.
	harmless = wordSet(`approx sim simeq implies rightarrow therefore left right end begin checkmark
		mu omega textdollar newline`)
	functions   = wordSet("sqrt sin cos tan cot sec log ln exp abs")
	functionsOf = wordSet(`root power log logarithm sine cosine square cube reciprocal multiple
		factor half third quarter`)
	wordOperators = wordSet("plus minus times")
	// Words of one or two letters that may follow a number.
	shortWords = wordSet(`st nd rd th am pm in on at to of or is as if so by it he we up an be no per de du le la en el
		et es im zu um ad bc ce`)
	ordinals = wordSet("st nd rd th")
)

// inFormula reports an operator, a function or a variable next to the number.
func (r reply) inFormula(m mention, latex bool) bool {
	return r.formulaBefore(m) || r.formulaAfter(m, latex)
}

func (r reply) formulaBefore(m mention) bool {
	before := m.before
	if opened, ok := strings.CutSuffix(before, "("); ok {
		last, _ := utf8.DecodeLastRuneInString(opened)
		if last < utf8.RuneSelf && (isLetter(last) || unicode.IsDigit(last)) {
			return !strings.HasSuffix(opened, `\left`) // f(2)
		}
		if strings.HasSuffix(opened, "-") {
			return true
		}
		before = beforeMarkup(opened)
	}
	word, rest := lastWord(tail(before, 60))
	switch {
	case r.lower[m.start] == '-' && (len(word) == 1 && word != "a" || word == "" && hasDigit(tail(before, 1))): // x -2
		return true
	case strings.HasSuffix(rest, `\`) && word != "":
		return !harmless[word]
	case word == "":
		return endsInOperator(tail(before, 60)) ||
			strings.HasSuffix(before, ":") && hasDigit(tail(before, 2)) && r.attached(m)
	case len(word) == 1 && r.attached(m): // x2
		return true
	case word == "x" || wordOperators[word]:
		return hasDigit(tail(rest, 14)) || word == "plus" || word == "minus"
	}
	previous, _ := lastWord(rest)
	return functions[word] || word == "twice" || word == "of" && functionsOf[previous] ||
		word == "by" && (previous == "divided" || previous == "multiplied")
}

// attached reports that no space or mark-up is between the number and the text before it.
func (r reply) attached(m mention) bool {
	return m.start > 0 && r.lower[m.start-1] == m.before[len(m.before)-1]
}

func endsInOperator(before string) bool {
	for _, operator := range operators {
		operand, ok := strings.CutSuffix(before, operator)
		if !ok {
			continue
		}
		line := strings.TrimSpace(operand[strings.LastIndexByte(operand, '\n')+1:])
		word, _ := lastWord(line)
		switch operator {
		case "+": // or a sign
			return line != "" && !copulas[word] && !hasAnySuffix(line, ":", "=")
		case "*": // or a bullet
			return line != ""
		case "|": // or a table's border
			return !strings.HasSuffix(operand, " ") && line != "" || line == "" && !strings.Contains(operand, "\n")
		case "-", "−": // or a bullet, or a dash as in "Total - 18"
			return line != "" && (len(word) < 3 || hasDigit(tail(line, 16))) && !strings.HasSuffix(line, ":")
		}
		return true
	}
	return strings.HasSuffix(before, "}{")
}

func (r reply) formulaAfter(m mention, latex bool) bool {
	rest := afterMarkup(m.rest)
	word, afterWord := firstWord(rest)
	touches := len(rest) == len(m.rest) && m.unitEnd == m.end
	if command, ok := strings.CutPrefix(rest, `\`); ok {
		command, next := firstWord(command)
		return command != "" && !harmless[command] && (command != "cdot" || !opensWithUnit(next))
	}
	switch {
	case m.unitEnd > m.end && m.scale == "" && r.unitIsVariable(m, latex):
		return true
	case word == "":
		return opensWithOperator(rest, touches, latex)
	case word == "x" || wordOperators[word] && word != "times":
		return true
	case word == "times" || word == "divided" || word == "multiplied":
		next := afterMarkup(strings.TrimPrefix(afterWord, " by"))
		operand, _ := firstWord(next)
		return hasDigit(head(next, 1)) || isVariable(operand) || operand == "pi"
	case comparatives[word] && strings.HasPrefix(afterWord, " than "): // "12 less than x"
		return isVariable(nounIn(afterMarkup(afterWord[len(" than "):])))
	case word[0] >= utf8.RuneSelf:
		return unicode.Is(unicode.Greek, []rune(word)[0]) && utf8.RuneCountInString(word) == 1 && word != "Ω"
	case m.unitEnd > m.end || strings.Contains(m.rest[:len(m.rest)-len(rest)], "{"): // after a unit, or in \text{}
		return word == "pi" || word == "i" && !strings.HasPrefix(afterWord, " ")
	case len(word) == 1 && !touches: // "5 a day" and "5 T-shirts" are English
		return !hasAnyPrefix(afterWord, "-", ".m") && (latex && word != "a" || !opensWithWord(afterWord))
	}
	return word == "pi" || word == "factorial" || functions[word] || strings.HasPrefix(rest, "to the power") ||
		len(word) <= 2 && !shortWords[word] && (touches || latex) || len(word) == 3 && touches && latex
}

func isVariable(word string) bool { return len(word) == 1 && word != "a" && word != "i" }

// unitIsVariable tells the 3m of algebra from three metres. LaTeX sets a unit apart, or else the question names it.
func (r reply) unitIsVariable(m mention, latex bool) bool {
	written := r.text[m.end:m.unitEnd]
	if strings.Contains(written, `\mathbf{`) { // a vector
		return len(nounIn(m.after)) == 1
	}
	letter, power := firstWord(strings.TrimLeft(written, " "))
	if len(letter) != 1 || strings.HasPrefix(power, "/") || r.asksAbout(m.unit) {
		return false
	}
	touches := written[0] != ' '
	return touches && (latex || strings.Contains("knjvw", letter)) || !touches && strings.Contains("knj", letter)
}

func opensWithUnit(text string) bool {
	u, _ := readUnit(afterMarkup(text))
	return u.kind != ""
}

func opensWithWord(text string) bool {
	word, _ := firstWord(strings.TrimPrefix(text, " "))
	return len(word) > 1
}

func opensWithOperator(rest string, touches, latex bool) bool {
	for _, operator := range operators {
		operand, ok := strings.CutPrefix(rest, operator)
		if !ok {
			continue
		}
		operand = afterMarkup(operand)
		word, _ := firstWord(operand)
		switch operator {
		case "|":
			return touches
		case "/": // or a rate, as in $5/h
			return len(word) < 3 && units[word].kind == ""
		case "-", "−", "*", "_": // or a hyphen, a dash or italics
			return len(word) < 2 && word != "a" && operand != "" && !hasAnyPrefix(operand, "\n", ",", ".", "-")
		}
		return true
	}
	first, _ := utf8.DecodeRuneInString(rest)
	ratio := strings.HasPrefix(rest, ":") && hasDigit(head(strings.TrimLeft(rest[1:], " "), 1)) &&
		(latex || hasDigit(head(rest, 2)))
	return ratio || unicode.Is(unicode.No, first) || first == '!' && latex && touches || first == '(' && touches
}

// inTuple reports brackets around the number that hold a list and no words, as in (2, ∞).
func inTuple(m mention) bool {
	before := tail(m.before, 60)
	after := head(m.rest, 60)
	opening := strings.LastIndexAny(before, "()[]")
	closing := strings.IndexAny(after, "()[]")
	if opening < 0 || closing < 0 || strings.IndexByte("([", before[opening]) < 0 ||
		strings.IndexByte(")]", after[closing]) < 0 {
		return false
	}
	inside := before[opening:] + " " + after[:closing]
	isWord := func(word string) bool { return len(word) > 3 && !hasDigit(word) }
	return strings.Contains(strings.ReplaceAll(inside, `\,`, ""), ",") &&
		!slices.ContainsFunc(words(strings.ReplaceAll(inside, `\`, "0")), isWord)
}

// mathAround returns the inline LaTeX that holds the number, if any does.
func (r reply) mathAround(m mention, within span) (span, bool) {
	before := r.lower[within.start:max(within.start, m.start)]
	after := r.lower[min(m.end, within.end):within.end]
	latexOpening := strings.LastIndex(before, `\(`)
	latexClosing := strings.Index(after, `\)`)
	if latexClosing >= 0 && latexOpening > strings.LastIndex(before, `\)`) {
		return span{within.start + latexOpening + 2, m.end + latexClosing}, true
	}
	// Between two prices there are words, and the second dollar sign has a number after it.
	opening := strings.LastIndexByte(before, '$')
	closing := strings.IndexByte(after, '$')
	inside := opening >= 0 && closing >= 0 && !strings.HasSuffix(before[:opening], `\`) &&
		!hasAnySuffix(after[:closing], `\`, " ", "(") && !hasDigit(head(after[closing+1:], 1))
	return span{within.start + opening + 1, m.end + closing}, inside
}

var (
	mathSymbols = regexp.MustCompile(`[+<>≤≥≠±√π∞|^_\[\]]|\\[a-z]+|\\[{\\]`)
	variable    = regexp.MustCompile(`(?:^|[^\pL\\])\pL(?:$|\PL)`)
	timesSign   = regexp.MustCompile(`(\d) ?x ?(\$?\d)`)
	// A name has no operator: x, f(3), a_1, \angle ABC.
	subscriptOrArgument = regexp.MustCompile(`_\{[^{}]*\}|_\w|\b(\pL)\([^()]*\)`)
)

// hasMathematics reports a symbol or a command in text that should hold nothing but words and mark-up.
func hasMathematics(text string) bool {
	if !strings.ContainsAny(text, `+<>≤≥≠±√π∞|^_[]\`) { // much faster than the pattern
		return false
	}
	for _, at := range mathSymbols.FindAllStringIndex(text, -1) {
		switch symbol := text[at[0]:at[1]]; {
		case symbol == "^" && isUnitsPower(text[:at[1]]):
		case symbol[0] == '\\' && (isStyle(symbol[1:]) || harmless[symbol[1:]] || symbol == `\cdot`):
		default:
			return true
		}
	}
	return false
}

// isEquation tells "2x + y = 7", which is an answer in itself, from "x = 7" and "3 + 4 = 7", whose answer is 7.
// It is given the left side, which may also be what the question asks for, as in "find a + b".
func (r reply) isEquation(left string) bool {
	side := latexText.ReplaceAllString(left, "")
	side = subscriptOrArgument.ReplaceAllString(timesSign.ReplaceAllString(side, "$1*$2"), "$1")
	for _, word := range words(strings.ReplaceAll(side, `\`, "0")) {
		if len(word) > 3 && !hasDigit(word) {
			return false // a sentence
		}
	}
	algebra := variable.MatchString(side) && (hasDigit(side) || strings.ContainsAny(side, "+-/^"))
	return algebra && !strings.Contains(normalizeMath(lowerASCII(r.question)), normalizeMath(left))
}
