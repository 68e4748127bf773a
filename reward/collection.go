package reward

import (
	"slices"
	"strings"
)

// A collection is a set, a tuple, an interval or a bare list.
type collection struct {
	// brackets are "{}", "()", "(]" and so on, or "" for a bare list.
	brackets string
	items    []string
}

var collectionMarkup = strings.NewReplacer(`\left`, "", `\right`, "", `\{`, "{", `\}`, "}", `\(`, "", `\)`, "", "$", "",
	`\,`, " ", `\;`, " ", `\ `, " ", "，", ",", "、", ",", ", and ", ",", " and ", ",", "`", "")

// readCollection is false for text that has neither brackets around it nor a comma.
func readCollection(text string) (c collection, ok bool) {
	text = collectionMarkup.Replace(latexText.ReplaceAllString(text, "$1"))
	text = strings.Trim(text, " \t\r\n*.")
	if len(text) > 1 && strings.Contains("({[", text[:1]) && strings.Contains(")}]", tail(text, 1)) {
		if items, balanced := cutAtCommas(text[1 : len(text)-1]); balanced {
			c = collection{text[:1] + tail(text, 1), items}
			return c, len(items) > 1 || c.brackets != "()"
		}
	}
	c.items, ok = cutAtCommas(text)
	return c, ok && len(c.items) > 1
}

// cutAtCommas cuts at the commas that no bracket encloses.
func cutAtCommas(text string) (items []string, balanced bool) {
	depth, from := 0, 0
	for i, c := range text {
		switch {
		case strings.ContainsRune("({[", c):
			depth++
		case strings.ContainsRune(")}]", c):
			depth--
			if depth < 0 {
				return nil, false
			}
		case c == ',' && depth == 0:
			items = append(items, strings.TrimSpace(text[from:i]))
			from = i + 1
		}
	}
	return append(items, strings.TrimSpace(text[from:])), depth == 0
}

// isPlain reports that every item is a number, so that no algebra can make it equal to another such collection.
func (c collection) isPlain() bool {
	return !slices.ContainsFunc(c.items, func(item string) bool {
		_, numeric := goldNumber(item)
		return !numeric
	})
}

// matches compares an answer with the gold. A set, or a bare list of numbers, may be in any order,
// and with or without braces.
func (c collection) matches(gold collection) bool {
	unordered := gold.brackets == "{}" || gold.brackets == "" && gold.isPlain()
	bracketed := c.brackets == gold.brackets || unordered && (c.brackets == "" || c.brackets == "{}")
	if !bracketed || len(c.items) != len(gold.items) {
		return false
	}
	if !unordered {
		return slices.EqualFunc(c.items, gold.items, sameAnswer)
	}
	left := slices.Clone(c.items)
	for _, wanted := range gold.items {
		at := slices.IndexFunc(left, func(item string) bool { return sameAnswer(item, wanted) })
		if at < 0 {
			return false
		}
		left = slices.Delete(left, at, at+1)
	}
	return true
}
