package retrieval

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/store"
)

// The usual and the highest count of passages that a search gives. A reranker reads the highest count.
const (
	DefaultTop = 3
	MostTop    = 20
)

const (
	// candidates is how many chunks each ranking takes.
	candidates     = 100
	maxQueryLength = 1000
)

// A Passage is a stretch of a document that was found.
type Passage struct {
	File string `json:"file"`
	// Heading is the headings above it, joined by " > ".
	Heading string `json:"heading,omitempty"`
	Page    int    `json:"page,omitempty"`
	Text    string `json:"text"`
	// Score is that of the fused rankings, or the reranker's.
	Score float64 `json:"score"`
}

// Format writes passages for a model or a person, each under its number and source.
func Format(passages []Passage) string {
	texts := make([]string, len(passages))
	for i, p := range passages {
		source := p.File
		if p.Page > 0 {
			source += fmt.Sprintf(", page %d", p.Page)
		}
		if p.Heading != "" {
			source += " > " + p.Heading
		}
		texts[i] = fmt.Sprintf("[%d] %s\n%s", i+1, source, p.Text)
	}
	return cmp.Or(strings.Join(texts, "\n\n"), "Nothing was found.")
}

// An Index is open for searching. It is safe for concurrent use, and is to be closed after it.
type Index struct {
	store  store.Store
	chunks int
	// common remembers the words that take longest to count.
	common   sync.Map
	embedder *embedding.Embedder
	vectors  matrix
	reranker *embedding.Reranker
}

// Open starts the embedder that the index remembers, and a reranker if one is wanted.
func Open(ctx context.Context, path string, rerank bool, python string, notice func(string)) (_ *Index, err error) {
	x := &Index{}
	if x.store, err = store.Open(ctx, path); err != nil {
		return nil, err
	}
	err = x.load(ctx, path, python, notice)
	if err == nil && rerank {
		x.reranker, err = embedding.OpenReranker(ctx, python, notice)
	}
	if err != nil {
		x.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return x, nil
}

func (x *Index) load(ctx context.Context, path, python string, notice func(string)) error {
	if err := x.store.QueryRowContext(ctx, "SELECT count(*) FROM chunks").Scan(&x.chunks); err != nil {
		return err
	}
	if x.chunks == 0 {
		return usage.Errorf("it holds no documents; rltool index DIR --out FILE adds them")
	}
	source, dimensions, err := x.store.Embedder(ctx)
	switch {
	case err != nil:
		return err
	case dimensions == 0:
		notice(display.Plain(fmt.Sprintf(lexicalNotice, path)))
		return nil
	case source.Server != "":
		notice(display.Plain(fmt.Sprintf("%s sends its queries to %s", path, source.Server)))
	}
	if x.embedder, err = embedding.Open(ctx, source, dimensions, python, notice); err != nil {
		return err
	}
	x.vectors, err = loadMatrix(ctx, x.store, x.chunks, dimensions)
	return err
}

// Close stops the models that it started.
func (x *Index) Close() {
	if x.embedder != nil {
		x.embedder.Close()
	}
	if x.reranker != nil {
		_ = x.reranker.Close() // it cannot fail
	}
	_ = x.store.Close() // nothing was written
}

// CheckQuery refuses a query that is empty or too long.
func CheckQuery(query string) error {
	if strings.TrimSpace(query) == "" || utf8.RuneCountInString(query) > maxQueryLength {
		return usage.Errorf("a query must have from 1 to %d characters", maxQueryLength)
	}
	return nil
}

// Search returns the top passages for a query. Variants of it are searched for too, and count as much.
func (x *Index) Search(ctx context.Context, query string, top int, variants ...string) ([]Passage, error) {
	rankings, err := x.rank(ctx, append([]string{query}, variants...))
	if err != nil {
		return nil, err
	}
	if x.reranker == nil {
		return x.passages(ctx, fuse(rankings), top)
	}
	passages, err := x.passages(ctx, fuse(rankings), MostTop)
	if err != nil || len(passages) == 0 {
		return passages, err
	}
	err = x.rerank(ctx, query, passages)
	return passages[:min(top, len(passages))], err
}

// rank returns a ranking by words for each query, and then one by vectors for each.
func (x *Index) rank(ctx context.Context, queries []string) ([][]int64, error) {
	rankings := make([][]int64, 2*len(queries))
	var group errgroup.Group
	for i, query := range queries {
		group.Go(func() (err error) {
			rankings[i], err = x.rankByBM25(ctx, query)
			return err
		})
	}
	if x.embedder != nil {
		group.Go(func() error {
			vectors, err := x.embedder.Embed(ctx, queries...)
			for i, vector := range vectors {
				rankings[len(queries)+i] = x.vectors.nearest(vector)
			}
			return err
		})
	}
	return rankings, group.Wait()
}

// fuse is reciprocal rank fusion: the sum of 1 / (60 + rank), with ranks from 1. It needs no common scale for BM25
// and cosines.
func fuse(rankings [][]int64) map[int64]float64 {
	scores := map[int64]float64{}
	for _, ranking := range rankings {
		for i, id := range ranking {
			scores[id] += 1 / float64(61+i)
		}
	}
	return scores
}

func (x *Index) passages(ctx context.Context, scores map[int64]float64, limit int) ([]Passage, error) {
	passages := []Passage{}
	for _, id := range ranked(scores) {
		p := Passage{Score: scores[id]}
		row := x.store.QueryRowContext(ctx, "SELECT path, heading, page, text FROM passages WHERE id = ?", id)
		err := row.Scan(&p.File, &p.Heading, &p.Page, &p.Text)
		if errors.Is(err, sql.ErrNoRows) { // its file has changed since the vectors were loaded
			continue
		}
		if err != nil {
			return nil, err
		}
		passages = append(passages, p)
		if len(passages) == limit {
			break
		}
	}
	return passages, nil
}

func (x *Index) rerank(ctx context.Context, query string, passages []Passage) error {
	texts := make([]string, len(passages))
	for i, p := range passages {
		texts[i] = p.Heading + "\n" + p.Text
	}
	scores, err := x.reranker.Score(ctx, query, texts)
	for i, score := range scores {
		passages[i].Score = score
	}
	slices.SortStableFunc(passages, func(a, b Passage) int { return cmp.Compare(b.Score, a.Score) })
	return err
}
