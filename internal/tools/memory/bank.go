package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/backend/embedding"
)

// The kinds of memory.
const (
	working    = "working"
	episodic   = "episodic"
	semantic   = "semantic"
	attachment = "attachment"
)

const (
	maxMemories = 10_000
	maxResults  = 5
	// worthKeeping is the importance from which consolidating makes a working memory episodic.
	worthKeeping = 0.7
)

// An item is one memory.
type item struct {
	id                        int64
	kind, text                string
	subject, relation, object string
	file                      string
	importance                float64
	writtenMS                 int64
	vector                    embedding.Vector
}

func (it item) entities() (names []string) {
	for _, name := range []string{it.subject, it.object} {
		if name != "" {
			names = append(names, entity(name))
		}
	}
	return names
}

func (it item) String() string {
	if it.file != "" {
		return fmt.Sprintf("[id %d] %s (file: %s)", it.id, it.text, it.file)
	}
	return fmt.Sprintf("[id %d] %s", it.id, it.text)
}

// A bank is all memories at one moment, in the order of their ids. It does no input or output.
type bank struct {
	items  []item
	lastID int64
	now    time.Time
	// capacity and lifetime bound working memory.
	capacity int
	lifetime time.Duration
}

func (b *bank) age(it item) time.Duration { return b.now.Sub(time.UnixMilli(it.writtenMS)) }

// expire drops old working memories. Beyond the capacity it drops the least important, and of those the oldest first.
func (b *bank) expire() {
	b.items = slices.DeleteFunc(b.items, func(it item) bool { return it.kind == working && b.age(it) >= b.lifetime })
	held := slices.DeleteFunc(slices.Clone(b.items), func(it item) bool { return it.kind != working })
	slices.SortStableFunc(held, func(x, y item) int {
		return cmp.Or(cmp.Compare(x.importance, y.importance), cmp.Compare(x.writtenMS, y.writtenMS))
	})
	for _, it := range held[:max(0, len(held)-b.capacity)] {
		_ = b.forget(it.id) // it is there
	}
}

func (b *bank) add(it item) (string, error) {
	if len(b.items) >= maxMemories {
		return "", fmt.Errorf("the memory is full at %d; forget or consolidate first", maxMemories)
	}
	b.lastID++
	it.id = b.lastID
	it.writtenMS = b.now.UnixMilli()
	b.items = append(b.items, it)
	b.expire()
	if _, err := b.find(it.id); err != nil {
		return "", fmt.Errorf("working memory holds %d more important things; add it as episodic", b.capacity)
	}
	return fmt.Sprintf("Remembered, with id %d.", it.id), nil
}

func (b *bank) find(id int64) (int, error) {
	at := slices.IndexFunc(b.items, func(it item) bool { return it.id == id })
	if at < 0 {
		return 0, fmt.Errorf("no memory has the id %d; search gives the ids", id)
	}
	return at, nil
}

func (b *bank) forget(id int64) error {
	at, err := b.find(id)
	if err == nil {
		b.items = slices.Delete(b.items, at, at+1)
	}
	return err
}

// search returns the best memories of the query's kind, or of any kind if it has none. Being recent is enough only
// where the query has no text.
func (b *bank) search(query item) (found []item) {
	scores := map[int64]float64{}
	near := nearness(b.items, query.text)
	for _, it := range b.items {
		similar := similarity(query, it)
		isUnrelated := query.text != "" && similar+near[it.id] == 0
		isOtherKind := query.kind != "" && query.kind != it.kind
		if isUnrelated || isOtherKind {
			continue
		}
		if it.kind == semantic {
			scores[it.id] = semanticScore(similar, near[it.id], it.importance)
		} else {
			scores[it.id] = episodicScore(similar, recency(b.age(it)), it.importance)
		}
		found = append(found, it)
	}
	slices.SortFunc(found, func(x, y item) int {
		return cmp.Or(cmp.Compare(scores[y.id], scores[x.id]), cmp.Compare(y.id, x.id))
	})
	return found[:min(len(found), maxResults)]
}

// consolidate makes important working memories last, and merges memories that say the same.
func (b *bank) consolidate() string {
	type content struct{ kind, file, text string }
	var kept []item
	indexInKept := map[content]int{}
	promoted := 0
	for _, it := range b.items {
		if it.kind == working && it.importance >= worthKeeping {
			it.kind = episodic
			promoted++
		}
		words := strings.Fields(strings.TrimSuffix(it.text, "."))
		key := content{kind: it.kind, file: it.file, text: strings.ToLower(strings.Join(words, " "))}
		if at, repeats := indexInKept[key]; repeats {
			kept[at].importance = max(kept[at].importance, it.importance)
			kept[at].writtenMS = max(kept[at].writtenMS, it.writtenMS)
		} else {
			indexInKept[key] = len(kept)
			kept = append(kept, it)
		}
	}
	merged := len(b.items) - len(kept)
	b.items = kept
	return fmt.Sprintf("Made episodic: %d. Merged: %d.", promoted, merged)
}
