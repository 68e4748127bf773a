package retrieval

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/words"
	"github.com/rltool/rltool/internal/tools/store"
)

// FTS5 scores every chunk that matches, and a common word matches most of them. These bound that work.
const (
	// maxScored is how many chunks one expression may score.
	maxScored = 3000
	// commonThreshold is the count of chunks from which a word is left out, if the query has a rarer one.
	commonThreshold = 15000
	maxQueryWords   = 32
)

// A term is a word of a query, quoted so that FTS5 reads no syntax in it, and the count of chunks that have it.
// Counting stops at commonThreshold.
type term struct {
	quoted string
	chunks int
}

// bestChunks scores a bounded number of the chunks that match an expression, and selects the best of them.
const bestChunks = `SELECT passage, score FROM
			(SELECT * FROM (SELECT rowid AS id, -bm25(chunk_words) AS score FROM chunk_words(?) LIMIT ?) ` +
	`ORDER BY score DESC, id LIMIT ?)
			CROSS JOIN chunks USING (id)`

// rankByBM25 ranks passages by the BM25 of their best chunk.
func (x *Index) rankByBM25(ctx context.Context, query string) ([]int64, error) {
	terms, err := x.termsOf(ctx, query)
	if err != nil {
		return nil, err
	}
	best := map[int64]float64{}
	for _, expression := range expressions(terms, x.chunks) {
		var passage int64
		var score float64
		err := store.Each(ctx, x.store, bestChunks, []any{expression, maxScored, candidates},
			[]any{&passage, &score}, func() { best[passage] = max(best[passage], score) })
		if err != nil {
			return nil, err
		}
	}
	return ranked(best), nil
}

// termsOf returns the query's words that the index has, the rarest first.
func (x *Index) termsOf(ctx context.Context, query string) (terms []term, err error) {
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words.Split(query)))) {
		t := term{quoted: `"` + word + `"`}
		if t.chunks, err = x.count(ctx, t.quoted); err != nil {
			return nil, err
		}
		if t.chunks > 0 {
			terms = append(terms, t)
		}
	}
	slices.SortStableFunc(terms, func(a, b term) int { return a.chunks - b.chunks })
	return terms[:min(len(terms), maxQueryWords)], nil
}

func (x *Index) count(ctx context.Context, quoted string) (chunks int, err error) {
	if _, known := x.common.Load(quoted); known {
		return commonThreshold, nil
	}
	const query = "SELECT count(*) FROM (SELECT 1 FROM chunk_words(?) LIMIT ?)"
	err = x.store.QueryRowContext(ctx, query, quoted, commonThreshold).Scan(&chunks)
	if chunks == commonThreshold {
		x.common.Store(quoted, true)
	}
	return chunks, err
}

// expressions returns the FTS5 queries for terms that are sorted with the rarest first. The rarest terms choose the
// chunks, and the others only add to their scores. A chunk's score is the highest that any expression gives it.
// In an index of up to maxScored chunks, that is plain BM25.
func expressions(terms []term, indexed int) []string {
	var rare, others []string
	matches := 0
	for i, t := range terms {
		matches += t.chunks
		switch {
		case i == 0, min(matches, indexed) <= maxScored:
			rare = append(rare, t.quoted)
		case t.chunks < commonThreshold, len(rare)+len(others) < 2 && terms[0].chunks > maxScored:
			others = append(others, t.quoted)
		}
	}
	if len(rare) == 0 {
		return nil
	}
	chosen := "(" + strings.Join(rare, " OR ") + ")"
	switch {
	case len(others) == 0:
		return []string{chosen}
	case terms[0].chunks > maxScored:
		// Not all of the rarest word's chunks can be scored, so look among those that have the next word too.
		return []string{chosen, chosen + " AND " + others[0]}
	}
	return []string{chosen, chosen + " AND (" + strings.Join(others, " OR ") + ")"}
}

// ranked returns ids by falling score.
func ranked(scores map[int64]float64) []int64 {
	return slices.SortedFunc(maps.Keys(scores), func(a, b int64) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b))
	})
}
