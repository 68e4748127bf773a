package retrieval

import (
	"context"
	"slices"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/tools/store"
)

// A matrix is every chunk's vector in one block of memory, where an exact scan is fast enough to need no approximate index.
type matrix struct {
	values   embedding.Vector
	passages []int64
}

func loadMatrix(ctx context.Context, s store.Store, chunks, dimensions int) (matrix, error) {
	m := matrix{values: make(embedding.Vector, 0, chunks*dimensions)}
	var passage int64
	var vector embedding.Vector
	err := store.Each(ctx, s, "SELECT passage, vector FROM chunks WHERE length(vector) = ?", []any{4 * dimensions}, []any{&passage, &vector}, func() {
		m.values, m.passages = append(m.values, vector...), append(m.passages, passage)
	})
	return m, err
}

// nearest ranks passages by the cosine of their best chunk.
func (m matrix) nearest(query embedding.Vector) []int64 {
	type hit struct {
		passage int64
		cosine  float32
	}
	var best []hit
	for i, passage := range m.passages {
		cosine, at := query.Cosine(m.values[i*len(query):]), len(best)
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
