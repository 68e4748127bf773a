package memory

import (
	"context"
	"database/sql"
	"reflect"

	"github.com/rltool/rltool/internal/tools/store"
)

func (it *item) columns() []any {
	return []any{&it.id, &it.kind, &it.text, &it.subject, &it.relation, &it.object, &it.file, &it.importance, &it.writtenMS, &it.vector}
}

func (b *bank) load(ctx context.Context, from store.Reader) error {
	var it item
	b.items = nil
	if err := store.Each(ctx, from, "SELECT * FROM memories ORDER BY id", nil, it.columns(), func() { b.items = append(b.items, it) }); err != nil {
		return err
	}
	return store.Each(ctx, from, "SELECT last_memory FROM settings", nil, []any{&b.lastID}, func() {})
}

// changeIn reads the file, changes the bank and writes what differs, in one transaction, so that two programs can share a file.
func (b *bank) changeIn(ctx context.Context, file store.Store, change func()) error {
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
				if _, err := tx.ExecContext(ctx, "REPLACE INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", it.columns()...); err != nil {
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
