// Package memory gives a model working, episodic and semantic memories, and attachments that are found by their descriptions.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/store"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "memory" or "memory:FILE".
var Toolmaker = kit.Maker{Argument: "[FILE]", Open: open}

// A memory is what all episodes share. Unless it keeps, each works on a copy of first.
type memory struct {
	first    bank
	keeps    bool
	file     store.Store
	embedder *embedding.Embedder
}

type episode struct {
	mu sync.Mutex
	bank
}

type episodeKey struct{}

func open(ctx context.Context, argument string, setting kit.Setting) (kit.Kit, error) {
	m, minutes, embed := &memory{keeps: setting.Keeps, first: bank{capacity: 50}}, 60, 0
	path, err := kit.Options(argument, kit.Option{Name: "capacity", Value: &m.first.capacity, Least: 1, Most: mostMemories},
		kit.Option{Name: "minutes", Value: &minutes, Least: 1, Most: 1_000_000}, kit.Option{Name: "embed", Value: &embed, Most: 1})
	if err != nil {
		return kit.Kit{}, err
	}
	m.first.lifetime = time.Duration(minutes) * time.Minute
	if err = m.openFile(ctx, path, setting); err == nil {
		err = m.openEmbedder(ctx, embed == 1, setting)
	}
	if err != nil {
		m.close()
		return kit.Kit{}, err
	}
	tool := kit.NewTool("memory", "Remembers things, and finds them again. Add what the user tells you; search for what you were told before.", parameters, m.run)
	return kit.Kit{Tools: []rollout.Tool{tool}, Begin: m.begin, Close: m.close}, nil
}

func (m *memory) openFile(ctx context.Context, path string, setting kit.Setting) (err error) {
	switch {
	case m.keeps:
		path = cmp.Or(path, "memory.db")
		if m.file, err = store.Create(ctx, path); err == nil {
			setting.Notice(display.Plain("Memories are kept in " + path + "."))
		}
	case path == "":
		return nil
	default:
		m.file, err = store.Open(ctx, path)
	}
	if err == nil {
		err = m.first.load(ctx, m.file)
	}
	return err
}

// openEmbedder starts the one that the file remembers, or else the default one if that is wanted.
func (m *memory) openEmbedder(ctx context.Context, wanted bool, setting kit.Setting) (err error) {
	source, dimensions := embedding.Source{}, 0
	if m.file.DB != nil {
		source, dimensions, err = m.file.Embedder(ctx)
	}
	if err != nil || dimensions == 0 && !wanted {
		return err
	}
	if source.Model = cmp.Or(source.Model, embedding.DefaultModel); source.Server != "" {
		setting.Notice(display.Plain("The memory sends its texts to " + source.Server))
	}
	if m.embedder, err = embedding.Open(ctx, source, dimensions, setting.Python, setting.Notice); err != nil {
		return err
	}
	if !m.keeps {
		return m.first.embedRest(ctx, m.embedder)
	}
	var failure error
	if err = m.file.SetEmbedder(ctx, source, m.embedder.Dimensions); err == nil {
		err = m.first.changeIn(ctx, m.file, func() { failure = m.first.embedRest(ctx, m.embedder) })
	}
	return cmp.Or(err, failure)
}

func (b *bank) embedRest(ctx context.Context, embedder *embedding.Embedder) error {
	var texts []string
	var places []int
	for i, it := range b.items {
		if it.vector == nil {
			texts, places = append(texts, it.text), append(places, i)
		}
	}
	vectors, err := embedder.Embed(ctx, texts...)
	for i, vector := range vectors {
		b.items[places[i]].vector = vector
	}
	return err
}

func (m *memory) close() {
	if m.embedder != nil {
		m.embedder.Close()
	}
	if m.file.DB != nil {
		_ = m.file.Close() // each change has been committed
	}
}

// begin stops a copy's clock at its newest memory, so that a run gives the same results on any day.
func (m *memory) begin(ctx context.Context) (context.Context, func(), error) {
	e, newest := &episode{bank: m.first}, int64(0)
	for _, it := range e.items {
		newest = max(newest, it.writtenMS)
	}
	e.items, e.now = slices.Clone(e.items), time.UnixMilli(newest)
	return context.WithValue(ctx, episodeKey{}, e), func() {}, nil
}

func (m *memory) run(ctx context.Context, c call) (result string, err error) {
	if err := c.check(); err != nil {
		return "", err
	}
	vectors := []embedding.Vector{nil}
	if m.embedder != nil && c.wording() != "" {
		if vectors, err = m.embedder.Embed(ctx, c.wording()); err != nil {
			return "", err
		}
	}
	e := ctx.Value(episodeKey{}).(*episode)
	e.mu.Lock()
	defer e.mu.Unlock()
	if !m.keeps {
		return e.apply(c, vectors[0])
	}
	e.now = time.Now()
	if failure := e.changeIn(ctx, m.file, func() { result, err = e.apply(c, vectors[0]) }); failure != nil {
		return "", fmt.Errorf("the memory is %w: %w", rollout.ErrUnavailable, failure)
	}
	return result, err
}
