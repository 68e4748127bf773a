package retrieval

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/rltool/rltool/internal/base/words"
	"github.com/rltool/rltool/internal/tools/document"
)

// Sizes, in characters. Small chunks match a query sharply, and the passage around one is what a model needs to read.
const (
	maxPassageLength  = 1000
	minPassageLength  = 200
	maxChunkLength    = 400
	maxSentenceLength = 200
	maxHeadingLength  = 120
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
	var trail []document.Block // the headings above the current block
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
			headings[i] = heading.Text[:document.Fitting(heading.Text, maxHeadingLength)]
		}
		for rest := sentences(block.Text); len(rest) > 0; {
			end := endOfTopic(rest)
			if text := joined(rest[:end]); text != "" {
				passage := Passage{Heading: strings.Join(headings, " > "), Page: block.Page, Text: text}
				parents = append(parents, parent{Passage: passage, chunks: overlappingChunks(rest[:end])})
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
		unwrapped := strings.ReplaceAll(paragraph, "\n", " ")
		state := -1
		for unwrapped != "" {
			var found string
			found, unwrapped, state = uniseg.FirstSentenceInString(unwrapped, state)
			sentence := paragraph[:len(found)]
			paragraph = paragraph[len(found):]
			for sentence != "" {
				end := document.Fitting(sentence, maxSentenceLength)
				pieces = append(pieces, sentence[:end])
				sentence = sentence[end:]
			}
		}
	}
	return pieces
}

// endOfTopic returns how many sentences make the next passage. As in TextTiling (Hearst, 1997), it cuts where
// the sentences before and after share the fewest words. A paragraph's end is preferred.
func endOfTopic(sentences []string) int {
	fit := countFitting(sentences, maxPassageLength)
	if fit == len(sentences) {
		return fit
	}
	best := fit
	lowestCohesion := math.Inf(1)
	for end := fit; end > countFitting(sentences, minPassageLength); end-- {
		before := sentences[max(0, end-topicWindow):end]
		after := sentences[end:min(len(sentences), end+topicWindow)]
		cohesion := words.Similarity(words.SetOf(joined(before)), words.SetOf(joined(after)))
		if !strings.HasSuffix(sentences[end-1], "\n\n") {
			cohesion += 0.15
		}
		if cohesion < lowestCohesion {
			best = end
			lowestCohesion = cohesion
		}
	}
	return best
}

// overlappingChunks returns chunks of which each begins with the last sentence of the one before.
func overlappingChunks(sentences []string) (chunks []string) {
	for {
		end := countFitting(sentences, maxChunkLength) // any two sentences fit, so the loop advances
		chunks = append(chunks, joined(sentences[:end]))
		if end == len(sentences) {
			return chunks
		}
		sentences = sentences[end-1:]
	}
}

// countFitting counts the leading sentences that fit in maxCharacters.
func countFitting(sentences []string, maxCharacters int) int {
	for i, sentence := range sentences {
		maxCharacters -= utf8.RuneCountInString(sentence)
		if maxCharacters < 0 {
			return i
		}
	}
	return len(sentences)
}

func joined(sentences []string) string {
	return strings.TrimSpace(strings.Join(sentences, ""))
}
