package retrieval

import (
	"context"
	"database/sql"
	"path"
	"strings"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/words"
	"github.com/rltool/rltool/internal/tools/store"
)

// A version tells whether a file has changed: by its size and time, and where those differ by its digest.
type version struct {
	size, modified int64
	digest         string
}

// A file is a document to index. Its parents are nil if its content has not changed.
type file struct {
	path string
	version
	parents []parent
}

// chunksOf puts the file's name and the headings before each chunk, since its text seldom repeats them.
func (f file) chunksOf(p parent) []string {
	name := strings.TrimSuffix(path.Base(f.path), path.Ext(f.path))
	texts := make([]string, len(p.chunks))
	for i, chunk := range p.chunks {
		texts[i] = name + ": " + p.Heading + "\n" + chunk
	}
	return texts
}

func (f file) chunks() (texts []string) {
	for _, p := range f.parents {
		texts = append(texts, f.chunksOf(p)...)
	}
	return texts
}

func storedFiles(ctx context.Context, s store.Store) (map[string]version, error) {
	versions := map[string]version{}
	var f file
	err := store.Each(ctx, s, "SELECT path, size, modified_ns, sha256 FROM files", nil,
		[]any{&f.path, &f.size, &f.modified, &f.digest}, func() { versions[f.path] = f.version })
	return versions, err
}

// A writer changes the index within a transaction. It does nothing after its first error.
type writer struct {
	ctx context.Context
	tx  *sql.Tx
	// vectors has one for each chunk that is still to be put.
	vectors []embedding.Vector
	err     error
}

func (w *writer) exec(statement string, args ...any) (id int64) {
	if w.err != nil {
		return 0
	}
	result, err := w.tx.ExecContext(w.ctx, statement, args...)
	if err != nil {
		w.err = err
		return 0
	}
	id, w.err = result.LastInsertId()
	return id
}

func (w *writer) remove(path string) { w.exec("DELETE FROM files WHERE path = ?", path) }

func (w *writer) put(f file) {
	if f.parents == nil {
		w.exec("UPDATE files SET modified_ns = ? WHERE path = ?", f.modified, f.path)
		return
	}
	w.remove(f.path)
	w.exec("INSERT INTO files VALUES (?, ?, ?, ?)", f.path, f.size, f.modified, f.digest)
	for _, p := range f.parents {
		passage := w.exec("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", f.path, p.Heading, p.Page, p.Text)
		for _, text := range f.chunksOf(p) {
			chunk := w.exec("INSERT INTO chunks VALUES (NULL, ?, ?)", passage, w.vectors[0])
			w.exec("INSERT INTO chunk_words (rowid, words) VALUES (?, ?)", chunk, strings.Join(words.Split(text), " "))
			w.vectors = w.vectors[1:]
		}
	}
}
