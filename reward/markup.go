package reward

import (
	"slices"
	"strings"
	"unicode"
)

// Mark-up styles a number, and does not change it.
var styles = []string{
	`\text`, `\textbf`, `\textit`, `\textrm`, `\mathrm`, `\mathbf`, `\mbox`, `\boxed`, `\fbox`, `\displaystyle`,
	`\quad`, `\qquad`, `\operatorname`, `\bf`, `\rm`, `\underline`, `\euro`, `\pounds`,
}

func isStyle(command string) bool { return slices.Contains(styles, `\`+command) }

// afterMarkup returns text without the spaces and mark-up that open it.
func afterMarkup(text string) string {
	for {
		switch {
		case text == "" || 'a' <= text[0] && text[0] <= 'z':
			return text
		case strings.IndexByte(" \t$`\"{}", text[0]) >= 0:
			text = text[1:]
		case hasAnyPrefix(text, "\u202f", "\u2009"):
			text = text[3:]
		case hasAnyPrefix(text, "\u00a0", "**", "__", `\,`, `\;`, `\!`, `\:`, `\ `, `\(`, `\)`, `\[`, `\]`, `\$`):
			text = text[2:]
		case hasAnyPrefix(text, `\%`, "*.", "~ ", `~\`) || text == "*":
			text = text[1:]
		case strings.HasPrefix(text, `\`):
			command, rest := firstWord(text[1:])
			if !isStyle(command) {
				return text
			}
			text = rest
		default:
			return text
		}
	}
}

// beforeMarkup returns text without the spaces, mark-up and currency signs that close it.
func beforeMarkup(text string) string {
	if hasAnySuffix(text, " *", "\n*") { // italics, since a product has no space or two
		text = text[:len(text)-1]
	}
	for {
		if strings.HasSuffix(text, "}{") { // a fraction's bar
			return text
		}
		trimmed := strings.TrimRightFunc(text, func(r rune) bool {
			return strings.ContainsRune(" \t`\"}\\\u00a0", r) || unicode.Is(unicode.Sc, r)
		})
		if hasAnySuffix(trimmed, "**", "__", `\,`, `\;`, `\!`, `\(`, `\)`, `\[`) {
			trimmed = trimmed[:len(trimmed)-2]
		} else if hasAnySuffix(trimmed, styles...) {
			trimmed = trimmed[:strings.LastIndexByte(trimmed, '\\')]
		} else if !strings.HasSuffix(trimmed, "}{") {
			trimmed = strings.TrimSuffix(trimmed, "{")
		}
		if trimmed == text {
			return text
		}
		text = trimmed
	}
}
