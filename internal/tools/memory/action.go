package memory

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/rltool/rltool/internal/backend/embedding"
)

const parameters = `{"type": "object", "properties": {
	"action": {"type": "string", "enum": ["add", "search", "update", "forget", "consolidate"]},
	"text": {"type": "string", "description": "What to remember, or to search for"},
	"kind": {"type": "string", "enum": ["working", "episodic", "semantic", "attachment"]},
	"importance": {"type": "number", "minimum": 0, "maximum": 1},
	"subject": {"type": "string"}, "relation": {"type": "string"}, "object": {"type": "string"},
	"file": {"type": "string", "description": "An attachment's path, which text describes"},
	"id": {"type": "integer", "description": "The memory to update or forget"}}, "required": ["action"]}`

const maxBytes = 4000

type call struct {
	Action, Kind, Text, Subject, Relation, Object, File string
	Importance                                          *float64
	ID                                                  int64
}

// wording returns the text by which a memory is found. The relation is added unless the text names both its entities.
func (c call) wording() string {
	text := strings.TrimSpace(c.Text)
	relation := strings.Join(strings.Fields(c.Subject+" "+c.Relation+" "+c.Object), " ")
	mentions := func(name string) bool { return strings.Contains(entity(text), entity(name)) }
	switch {
	case text == "":
		return relation
	case relation == "", mentions(c.Subject) && mentions(c.Object):
		return text
	}
	return text + " (" + relation + ")"
}

func (c call) check() error {
	hasSomeOfFact := c.Subject != "" || c.Relation != "" || c.Object != ""
	hasWholeFact := c.Subject != "" && c.Relation != "" && c.Object != ""
	switch {
	case len(c.wording())+len(c.File) > maxBytes:
		return fmt.Errorf("a memory holds up to %d bytes", maxBytes)
	case c.wording() == "" && c.Action == "add":
		return errors.New("give the text")
	case c.Action == "update" && hasSomeOfFact && !hasWholeFact:
		return errors.New("an update replaces the whole fact, so give its subject, relation and object")
	case c.Action == "add" && c.Kind == attachment && c.File == "":
		return errors.New("an attachment needs a file")
	}
	return nil
}

// applyTo returns the memory with the fields that the call sets. A memory with no kind gets the one that suits them.
func (c call) applyTo(it item, vector embedding.Vector) item {
	if c.wording() != "" {
		it.text = c.wording()
		it.subject = c.Subject
		it.relation = c.Relation
		it.object = c.Object
		it.vector = vector
	}
	if c.Importance != nil {
		it.importance = *c.Importance
	}
	it.file = cmp.Or(c.File, it.file)
	it.kind = cmp.Or(c.Kind, it.kind)
	switch {
	case it.kind != "":
	case it.file != "":
		it.kind = attachment
	case it.subject != "" && it.object != "":
		it.kind = semantic
	default:
		it.kind = episodic
	}
	return it
}

// apply carries out a call. The vector is that of the call's wording, or nil if there is no embedder.
func (b *bank) apply(c call, vector embedding.Vector) (string, error) {
	b.expire()
	switch c.Action {
	case "add":
		return b.add(c.applyTo(item{importance: 0.5}, vector))
	case "update":
		at, err := b.find(c.ID)
		if err != nil {
			return "", err
		}
		b.items[at] = c.applyTo(b.items[at], vector)
		b.items[at].writtenMS = b.now.UnixMilli()
		return "Updated.", nil
	case "forget":
		return "Forgotten.", b.forget(c.ID)
	case "consolidate":
		return b.consolidate(), nil
	}
	query := item{kind: c.Kind, text: c.wording(), vector: vector}
	found := b.search(query)
	if found == nil { // a model seldom remembers which kind it chose, so look among all kinds
		query.kind = ""
		found = b.search(query)
	}
	lines := make([]string, len(found))
	for i, it := range found {
		lines[i] = it.String()
	}
	return cmp.Or(strings.Join(lines, "\n"), "Nothing was found."), nil
}
