package reward

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/rltool/rltool/dataset"
)

// tokenF1 is SQuAD's measure of the words that an answer shares with the gold, at its best over the right answers.
type tokenF1 struct{}

func (tokenF1) match(output string, problem dataset.Problem) (best float64) {
	said := tokens(statedText(output))
	for _, gold := range rightAnswers(problem) {
		wanted := tokens(statedText(gold))
		if len(withoutArticles(wanted)) == 0 { // SQuAD would pay an empty reply for the gold "A"
			best = max(best, overlap(said, wanted))
		} else {
			best = max(best, overlap(withoutArticles(said), withoutArticles(wanted)))
		}
	}
	return best
}

func (f tokenF1) checkGold(problem dataset.Problem) error {
	if f.match(problem.Gold, problem) == 0 {
		return unfitGold(problem, "has no words", "answer")
	}
	return nil
}

// statedText returns a reply's marked answer, or else all that follows its thinking.
func statedText(output string) string {
	r := readReply(output, "")
	if m, marked := r.best(r.holdsText); marked {
		return r.text[m.start:m.end]
	}
	return r.text
}

// overlap returns F1 = 2PR / (P + R) = 2 * shared / (len(said) + len(wanted)).
// A token is shared as often as it occurs in both, so repeating one earns nothing.
func overlap(said, wanted []string) float64 {
	unmatched := map[string]int{}
	for _, token := range wanted {
		unmatched[token]++
	}
	shared := 0
	for _, token := range said {
		if unmatched[token] > 0 {
			unmatched[token]--
			shared++
		}
	}
	return 2 * float64(shared) / float64(max(1, len(said)+len(wanted)))
}

// tokens drops case and punctuation, and splits at spaces. In a script without spaces each character is a token,
// with any marks that it carries.
func tokens(text string) []string {
	var spaced strings.Builder
	afterUnspaced := false
	for _, r := range folded(latexText.ReplaceAllString(text, "$1")) {
		if unicode.IsPunct(r) || strings.ContainsRune("$+<=>^`|~", r) { // which SQuAD counts as punctuation too
			continue
		}
		if !unicode.IsMark(r) {
			if afterUnspaced || isUnspaced(r) {
				spaced.WriteByte(' ')
			}
			afterUnspaced = isUnspaced(r)
		}
		spaced.WriteRune(r)
	}
	return strings.Fields(spaced.String())
}

func withoutArticles(all []string) []string {
	isArticle := func(token string) bool { return token == "a" || token == "an" || token == "the" }
	return slices.DeleteFunc(slices.Clone(all), isArticle)
}

// folded ignores case and width.
func folded(text string) string { return cases.Fold().String(norm.NFKC.String(text)) }

// isUnspaced reports a character of a script that puts no spaces between its words.
func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan)
}
