// Package memory gives a model working, episodic and semantic memories, and attachments that are found by their
// descriptions.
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

const description = "Remembers things, and finds them again. " +
	"Add what the user tells you; search for what you were told before."

// A memory is what all episodes share. If keeps is true, changes go to the file. Otherwise each episode works on its
// own copy of the initial bank.
type memory struct {
	initial  bank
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
	m := &memory{keeps: setting.Keeps, initial: bank{capacity: 50}}
	minutes := 60
	embed := 0
	path, err := kit.Options(argument,
		kit.Option{Name: "capacity", Value: &m.initial.capacity, Least: 1, Most: maxMemories},
		kit.Option{Name: "minutes", Value: &minutes, Least: 1, Most: 1_000_000},
		kit.Option{Name: "embed", Value: &embed, Most: 1},
	)
	if err != nil {
		return kit.Kit{}, err
	}
	m.initial.lifetime = time.Duration(minutes) * time.Minute
	err = m.openFile(ctx, path, setting)
	if err == nil {
		err = m.openEmbedder(ctx, embed == 1, setting)
	}
	if err != nil {
		m.close()
		return kit.Kit{}, err
	}
	tool := kit.NewTool("memory", description, parameters, m.run)
	return kit.Kit{Tools: []rollout.Tool{tool}, Begin: m.begin, Close: m.close}, nil
}

// openFile loads the initial bank from the file, if there is one.
func (m *memory) openFile(ctx context.Context, path string, setting kit.Setting) (err error) {
	if m.keeps {
		path = cmp.Or(path, "memory.db")
		if m.file, err = store.Create(ctx, path); err != nil {
			return err
		}
		setting.Notice(display.Plain("Memories are kept in " + path + "."))
		return m.initial.load(ctx, m.file)
	}
	if path == "" {
		return nil
	}
	if m.file, err = store.Open(ctx, path); err != nil {
		return err
	}
	return m.initial.load(ctx, m.file)
}

// openEmbedder starts the one that the file remembers, or else the default one if that is wanted.
func (m *memory) openEmbedder(ctx context.Context, wanted bool, setting kit.Setting) (err error) {
	var source embedding.Source
	var dimensions int
	if m.file.DB != nil {
		if source, dimensions, err = m.file.Embedder(ctx); err != nil {
			return err
		}
	}
	if dimensions == 0 && !wanted {
		return nil
	}
	source.Model = cmp.Or(source.Model, embedding.DefaultModel)
	if source.Server != "" {
		setting.Notice(display.Plain("The memory sends its texts to " + source.Server))
	}
	if m.embedder, err = embedding.Open(ctx, source, dimensions, setting.Python, setting.Notice); err != nil {
		return err
	}
	if !m.keeps {
		return m.initial.embedMissing(ctx, m.embedder)
	}
	if err := m.file.SetEmbedder(ctx, source, m.embedder.Dimensions); err != nil {
		return err
	}
	var embedErr error
	err = m.initial.transact(ctx, m.file, func() { embedErr = m.initial.embedMissing(ctx, m.embedder) })
	return cmp.Or(err, embedErr)
}

// embedMissing gives a vector to each memory that has none.
func (b *bank) embedMissing(ctx context.Context, embedder *embedding.Embedder) error {
	var texts []string
	var indexes []int
	for i, it := range b.items {
		if it.vector == nil {
			texts = append(texts, it.text)
			indexes = append(indexes, i)
		}
	}
	vectors, err := embedder.Embed(ctx, texts...)
	for i, vector := range vectors {
		b.items[indexes[i]].vector = vector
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

// begin gives an episode its copy of the bank. The copy's clock stands still at its newest memory, so that a run
// gives the same results on any day.
func (m *memory) begin(ctx context.Context) (context.Context, func(), error) {
	e := &episode{bank: m.initial}
	e.items = slices.Clone(e.items)
	var newestMS int64
	for _, it := range e.items {
		newestMS = max(newestMS, it.writtenMS)
	}
	e.now = time.UnixMilli(newestMS)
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
	storeErr := e.transact(ctx, m.file, func() { result, err = e.apply(c, vectors[0]) })
	if storeErr != nil {
		return "", fmt.Errorf("the memory is %w: %w", rollout.ErrUnavailable, storeErr)
	}
	return result, err
}
