package reward

import (
	"iter"
	"strings"
)

// A finder looks for many strings in one pass, which is several times as fast as a pass for each.
type finder struct {
	wanted []string
	// opens holds whether any of them begins with these two bytes.
	opens [256][256]bool
}

func newFinder(wanted []string) *finder {
	f := &finder{wanted: wanted}
	for _, text := range wanted {
		f.opens[text[0]][text[1]] = true
	}
	return f
}

// in yields the index of each string that is found, and its place, in the order of the text.
func (f *finder) in(text string) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		for at := 0; at+1 < len(text); at++ {
			if !f.opens[text[at]][text[at+1]] {
				continue
			}
			for i, wanted := range f.wanted {
				if wanted[0] == text[at] && strings.HasPrefix(text[at:], wanted) &&
					!yield(i, span{at, at + len(wanted)}) {
					return
				}
			}
		}
	}
}
