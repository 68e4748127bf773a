package memory

import (
	"context"
	"database/sql"
	"reflect"

	"github.com/rltool/rltool/internal/tools/store"
)

// columns returns the item's fields in the order of the table memories.
func (it *item) columns() []any {
	return []any{
		&it.id, &it.kind, &it.text, &it.subject, &it.relation, &it.object,
		&it.file, &it.importance, &it.writtenMS, &it.vector,
	}
}

func (b *bank) load(ctx context.Context, from store.Reader) error {
	var it item
	b.items = nil
	keep := func() { b.items = append(b.items, it) }
	if err := store.Each(ctx, from, "SELECT * FROM memories ORDER BY id", nil, it.columns(), keep); err != nil {
		return err
	}
	return store.Each(ctx, from, "SELECT last_memory FROM settings", nil, []any{&b.lastID}, func() {})
}

// transact reads the file, changes the bank and writes what differs. It does so in one transaction, so that two
// programs can share a file.
func (b *bank) transact(ctx context.Context, file store.Store, change func()) error {
	return file.Change(ctx, func(tx *sql.Tx) error {
		if err := b.load(ctx, tx); err != nil {
			return err
		}
		before := map[int64]item{}
		for _, it := range b.items {
			before[it.id] = it
		}
		change()
		for _, it := range b.items {
			if !reflect.DeepEqual(it, before[it.id]) {
				const replace = "REPLACE INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
				if _, err := tx.ExecContext(ctx, replace, it.columns()...); err != nil {
					return err
				}
			}
			delete(before, it.id)
		}
		for id := range before {
			if _, err := tx.ExecContext(ctx, "DELETE FROM memories WHERE id = ?", id); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "UPDATE settings SET last_memory = ?", b.lastID)
		return err
	})
}
