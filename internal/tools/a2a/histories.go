package a2a

import (
	"slices"
	"sync"

	"github.com/rltool/rltool/rollout"
)

const maxHistories = 1000

// histories are the server's latest conversations, by their context ids.
type histories struct {
	mu          sync.Mutex
	oldestFirst []history
}

type history struct {
	id       string
	messages []rollout.Message
}

func (h *histories) get(id string) []rollout.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	if at := slices.IndexFunc(h.oldestFirst, func(kept history) bool { return kept.id == id }); at >= 0 {
		return slices.Clone(h.oldestFirst[at].messages)
	}
	return nil
}

func (h *histories) put(id string, messages []rollout.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	others := slices.DeleteFunc(h.oldestFirst, func(kept history) bool { return kept.id == id })
	if len(others) == maxHistories {
		others = slices.Delete(others, 0, 1)
	}
	h.oldestFirst = append(others, history{id, messages})
}
