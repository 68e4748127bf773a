package store

import (
	"context"
	"database/sql"
	"net/url"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

// A file has format 1 until its embedder changes, so one that is only read is never written to.
const toFormat2 = `ALTER TABLE settings ADD COLUMN embed_key_env TEXT NOT NULL DEFAULT '';
ALTER TABLE settings ADD COLUMN embed_signature TEXT NOT NULL DEFAULT '';
PRAGMA user_version = 2`

// An embedderRow is what a file says of its vectors.
type embedderRow struct {
	source     embedding.Source
	dimensions int
	signature  string
	format     int
}

func readEmbedder(ctx context.Context, from Reader) (row embedderRow, err error) {
	const query = "SELECT embed_server, embed_model, dimensions, user_version FROM settings, pragma_user_version"
	columns := []any{&row.source.Server, &row.source.Model, &row.dimensions, &row.format}
	err = Each(ctx, from, query, nil, columns, func() {})
	if err == nil && row.format >= 2 {
		err = Each(ctx, from, "SELECT embed_key_env, embed_signature FROM settings", nil,
			[]any{&row.source.KeyEnv, &row.signature}, func() {})
	}
	return row, err
}

// needsConsent reports whether a source would send a key of its choice, or send texts off this machine.
func needsConsent(source embedding.Source) bool {
	if source.KeyEnv != "" {
		return true
	}
	if source.Server == "" {
		return false
	}
	address, err := url.Parse(source.Server)
	return err != nil || !loopback.IsHost(address.Hostname())
}

// consentTo returns the value that is signed to record the user's consent to a source.
func consentTo(source embedding.Source) []string {
	return []string{"embedder", source.Server, source.KeyEnv}
}

// Embedder returns what the file's vectors come from, and their length. Both are zero if it has none.
// A file is data, so a key or another machine that it names is refused unless this user named it here.
func (s Store) Embedder(ctx context.Context) (source embedding.Source, dimensions int, err error) {
	row, err := readEmbedder(ctx, s)
	if err != nil || !needsConsent(row.source) || secret.Signed(consentTo(row.source), row.signature) {
		return row.source, row.dimensions, err
	}
	sent := "its texts"
	if row.source.KeyEnv != "" {
		sent += " and $" + row.source.KeyEnv
	}
	// The remedy quotes nothing from the file, since it may be pasted into a shell.
	return embedding.Source{}, 0, usage.Errorf(
		"the file would send %s to %q, which you have not agreed to on this machine; "+
			"agree, or name another server, with: rltool index --out %s --embed-server URL [--key-env NAME]",
		sent, row.source.Server, s.path)
}

// EmbeddingModel returns the model that the file's vectors come from, wherever it runs, and their length.
func (s Store) EmbeddingModel(ctx context.Context) (model string, dimensions int, err error) {
	row, err := readEmbedder(ctx, s)
	return row.source.Model, row.dimensions, err
}

// SetEmbedder records an embedder that the user has chosen. Vectors of two models cannot be compared, so another model
// drops the indexed files, and the memories' vectors. The same model on another server keeps them.
func (s Store) SetEmbedder(ctx context.Context, source embedding.Source, dimensions int) error {
	signature := ""
	if needsConsent(source) {
		signature = secret.Sign(consentTo(source))
		if signature == "" {
			return usage.Errorf("your choice of %s cannot be recorded, "+
				"since your folder for settings cannot be written; "+
				"set HOME or XDG_CONFIG_HOME to one that can", source.Server)
		}
	}
	return s.Change(ctx, func(tx *sql.Tx) error {
		old, err := readEmbedder(ctx, tx)
		if err != nil {
			return err
		}
		if old.source == source && old.dimensions == dimensions && old.signature == signature {
			return nil
		}
		if old.format < 2 {
			if _, err := tx.ExecContext(ctx, toFormat2); err != nil {
				return err
			}
		}
		if old.source.Model != source.Model || old.dimensions != dimensions {
			if _, err := tx.ExecContext(ctx, "DELETE FROM files; UPDATE memories SET vector = NULL"); err != nil {
				return err
			}
		}
		_, err = tx.ExecContext(ctx,
			"UPDATE settings SET embed_server = ?, embed_model = ?, dimensions = ?, "+
				"embed_key_env = ?, embed_signature = ?",
			source.Server, source.Model, dimensions, source.KeyEnv, signature)
		return err
	})
}
