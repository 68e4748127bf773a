package retrieval

import (
	"context"
	"slices"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/tools/store"
)

// A matrix is every chunk's vector in one block of memory, where an exact scan is fast enough to need no
// approximate index.
type matrix struct {
	values   embedding.Vector
	passages []int64
}

func loadMatrix(ctx context.Context, s store.Store, chunks, dimensions int) (matrix, error) {
	m := matrix{values: make(embedding.Vector, 0, chunks*dimensions)}
	var passage int64
	var vector embedding.Vector
	const query = "SELECT passage, vector FROM chunks WHERE length(vector) = ?"
	vectorBytes := 4 * dimensions
	err := store.Each(ctx, s, query, []any{vectorBytes}, []any{&passage, &vector}, func() {
		m.values = append(m.values, vector...)
		m.passages = append(m.passages, passage)
	})
	return m, err
}

// nearest ranks passages by the cosine of their best chunk.
func (m matrix) nearest(query embedding.Vector) []int64 {
	type hit struct {
		passage int64
		cosine  float32
	}
	var best []hit // by falling cosine, and at most candidates of them
	for i, passage := range m.passages {
		cosine := query.Cosine(m.values[i*len(query):])
		at := len(best)
		for at > 0 && best[at-1].cosine < cosine {
			at--
		}
		if at < candidates {
			best = slices.Insert(best[:min(len(best), candidates-1)], at, hit{passage, cosine})
		}
	}
	var passages []int64
	for _, h := range best {
		if !slices.Contains(passages, h.passage) {
			passages = append(passages, h.passage)
		}
	}
	return passages
}
