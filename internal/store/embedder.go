package store

import (
	"context"
	"database/sql"

	"github.com/rltool/rltool/internal/embedding"
)

// Embedder returns what the file's vectors come from, and their length. Both are zero if it has none.
func (s Store) Embedder(ctx context.Context) (source embedding.Source, dimensions int, err error) {
	err = s.QueryRowContext(ctx, "SELECT embed_server, embed_model, dimensions FROM settings").Scan(&source.Server, &source.Model, &dimensions)
	return source, dimensions, err
}

// SetEmbedder records an embedder. Vectors of two models cannot be compared, so another model drops the indexed files,
// and the memories' vectors. The same model on another server keeps them.
func (s Store) SetEmbedder(ctx context.Context, source embedding.Source, dimensions int) error {
	old, oldDimensions, err := s.Embedder(ctx)
	if err != nil || old == source && oldDimensions == dimensions {
		return err
	}
	return s.Change(ctx, func(tx *sql.Tx) error {
		if old.Model != source.Model || oldDimensions != dimensions {
			if _, err := tx.ExecContext(ctx, "DELETE FROM files; UPDATE memories SET vector = NULL"); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "UPDATE settings SET embed_server = ?, embed_model = ?, dimensions = ?", source.Server, source.Model, dimensions)
		return err
	})
}
