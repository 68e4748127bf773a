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

const mostBytes = 4000

type call struct {
	Action, Kind, Text, Subject, Relation, Object, File string
	Importance                                          *float64
	ID                                                  int64
}

// wording is the text by which a memory is found, with its relation unless that is all in it.
func (c call) wording() string {
	text, relation := strings.TrimSpace(c.Text), strings.Join(strings.Fields(c.Subject+" "+c.Relation+" "+c.Object), " ")
	switch {
	case text == "":
		return relation
	case strings.Contains(entity(text), entity(c.Subject)) && strings.Contains(entity(text), entity(c.Object)), relation == "":
		return text
	}
	return text + " (" + relation + ")"
}

func (c call) check() error {
	switch {
	case len(c.wording())+len(c.File) > mostBytes:
		return fmt.Errorf("a memory holds up to %d bytes", mostBytes)
	case c.wording() == "" && c.Action == "add":
		return errors.New("give the text")
	case c.Action == "update" && c.Subject+c.Relation+c.Object != "" && (c.Subject == "" || c.Relation == "" || c.Object == ""):
		return errors.New("an update replaces the whole fact, so give its subject, relation and object")
	case c.Action == "add" && c.Kind == attachment && c.File == "":
		return errors.New("an attachment needs a file")
	}
	return nil
}

// over returns a memory with what the call says of it.
func (c call) over(it item, vector embedding.Vector) item {
	if c.wording() != "" {
		it.text, it.subject, it.relation, it.object, it.vector = c.wording(), c.Subject, c.Relation, c.Object, vector
	}
	if c.Importance != nil {
		it.importance = *c.Importance
	}
	switch it.file, it.kind = cmp.Or(c.File, it.file), cmp.Or(c.Kind, it.kind); {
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

// apply takes the vector of the call's wording, if there is an embedder.
func (b *bank) apply(c call, vector embedding.Vector) (string, error) {
	b.expire()
	switch c.Action {
	case "add":
		return b.add(c.over(item{importance: 0.5}, vector))
	case "update":
		at, err := b.find(c.ID)
		if err != nil {
			return "", err
		}
		b.items[at] = c.over(b.items[at], vector)
		b.items[at].writtenMS = b.now.UnixMilli()
		return "Updated.", nil
	case "forget":
		return "Forgotten.", b.forget(c.ID)
	case "consolidate":
		return b.consolidate(), nil
	}
	query := item{kind: c.Kind, text: c.wording(), vector: vector}
	found := b.search(query)
	if query.kind = ""; found == nil { // a model seldom knows which kind it chose
		found = b.search(query)
	}
	lines := make([]string, len(found))
	for i, it := range found {
		lines[i] = it.String()
	}
	return cmp.Or(strings.Join(lines, "\n"), "Nothing was found."), nil
}
