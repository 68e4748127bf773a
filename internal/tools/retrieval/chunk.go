package retrieval

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/rltool/rltool/internal/base/words"
	"github.com/rltool/rltool/internal/tools/document"
)

// Sizes, in characters. Small chunks match a query sharply, and the passage round one is what a model needs to read.
const (
	longestPassage  = 1000
	shortestPassage = 200
	longestChunk    = 400
	longestSentence = 200
	longestHeading  = 120
)

// topicWindow is how many sentences on each side of a gap are compared.
const topicWindow = 3

// A parent is a passage with the chunks by which it is found.
type parent struct {
	Passage
	chunks []string
}

// divide cuts a document at its headings and pages, and a long section at its changes of topic.
func divide(blocks []document.Block) (parents []parent) {
	var trail []document.Block
	for i, block := range blocks {
		if block.Level > 0 {
			for len(trail) > 0 && trail[len(trail)-1].Level >= block.Level {
				trail = trail[:len(trail)-1]
			}
			// A heading with nothing below it is text itself, or no search would find it.
			if i+1 < len(blocks) && (blocks[i+1].Level == 0 || blocks[i+1].Level > block.Level) {
				trail = append(trail, block)
				continue
			}
		}
		headings := make([]string, len(trail))
		for i, heading := range trail {
			headings[i] = heading.Text[:document.Fitting(heading.Text, longestHeading)]
		}
		for rest := sentences(block.Text); len(rest) > 0; {
			end := endOfTopic(rest)
			if text := joined(rest[:end]); text != "" {
				parents = append(parents, parent{Passage{Heading: strings.Join(headings, " > "), Page: block.Page, Text: text}, overlapping(rest[:end])})
			}
			rest = rest[end:]
		}
	}
	return parents
}

// sentences returns pieces that add up to the text, with their white space.
func sentences(text string) (pieces []string) {
	for paragraph := range strings.SplitAfterSeq(text, "\n\n") {
		// Unicode's rules end a sentence at each line's end, and prose is often wrapped.
		for flowing, state := strings.ReplaceAll(paragraph, "\n", " "), -1; flowing != ""; {
			var found string
			found, flowing, state = uniseg.FirstSentenceInString(flowing, state)
			sentence := paragraph[:len(found)]
			for paragraph = paragraph[len(found):]; sentence != ""; {
				end := document.Fitting(sentence, longestSentence)
				pieces, sentence = append(pieces, sentence[:end]), sentence[end:]
			}
		}
	}
	return pieces
}

// endOfTopic returns how many sentences make the next passage. As in TextTiling (Hearst, 1997), it cuts where
// the sentences before and after share the fewest words. A paragraph's end is preferred.
func endOfTopic(sentences []string) int {
	fit := within(sentences, longestPassage)
	if fit == len(sentences) {
		return fit
	}
	best, least := fit, math.Inf(1)
	for end := fit; end > within(sentences, shortestPassage); end-- {
		before, after := sentences[max(0, end-topicWindow):end], sentences[end:min(len(sentences), end+topicWindow)]
		cohesion := words.Similarity(words.SetOf(joined(before)), words.SetOf(joined(after)))
		if !strings.HasSuffix(sentences[end-1], "\n\n") {
			cohesion += 0.15
		}
		if cohesion < least {
			best, least = end, cohesion
		}
	}
	return best
}

// overlapping returns chunks of which each begins with the last sentence of the one before.
func overlapping(sentences []string) (chunks []string) {
	for {
		end := within(sentences, longestChunk) // two at least, by their lengths
		if chunks = append(chunks, joined(sentences[:end])); end == len(sentences) {
			return chunks
		}
		sentences = sentences[end-1:]
	}
}

// within counts the sentences that fit in so many characters.
func within(sentences []string, most int) int {
	for i, sentence := range sentences {
		if most -= utf8.RuneCountInString(sentence); most < 0 {
			return i
		}
	}
	return len(sentences)
}

func joined(sentences []string) string {
	return strings.TrimSpace(strings.Join(sentences, ""))
}
