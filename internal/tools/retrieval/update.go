// Package retrieval indexes a folder of documents, and finds passages in it by BM25 and embeddings.
package retrieval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/internal/backend/embedding"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/text"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/store"
)

// Whole files are committed once they come to so many chunks, which is what an interrupted run loses.
const chunksPerCommit = 500

const lexicalNotice = "%s has no embeddings, so it is searched by BM25 alone; rltool index --embed adds them"

// A Job brings the index in the file Out up to date with the folder Dir.
type Job struct {
	Dir, Out string
	// Embedder and Encoding, if zero, are those that the index remembers.
	Embedder         embedding.Source
	Encoding, Python string
}

// A Report counts files by what happened to them, and then what the index holds.
type Report struct {
	Index     string           `json:"index"`
	Indexed   int              `json:"indexed"`
	Unchanged int              `json:"unchanged"`
	Removed   int              `json:"removed"`
	Ignored   int              `json:"ignored"`
	Skipped   []Skipped        `json:"skipped"`
	Passages  int              `json:"passages"`
	Chunks    int              `json:"chunks"`
	Embedder  embedding.Source `json:"embedder,omitzero"`
}

// Skipped names a file that could not be read.
type Skipped struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

type updater struct {
	Job
	Report
	screen   *display.Display
	store    store.Store
	embedder *embedding.Embedder
}

// Update reads only the files that have changed, and drops those that are gone or can no longer be read.
func Update(ctx context.Context, job Job, screen *display.Display) (_ Report, err error) {
	u := &updater{Job: job, Report: Report{Index: job.Out, Skipped: []Skipped{}}, screen: screen}
	if _, err := text.NewReader(nil, job.Encoding); err != nil {
		return Report{}, err
	}
	var paths []string
	if paths, u.Ignored, err = documentsIn(job.Dir, u.skip); err != nil {
		return Report{}, err
	}
	if u.store, err = store.Create(ctx, job.Out); err != nil {
		return Report{}, err
	}
	defer u.store.Close()
	if job.Embedder == (embedding.Source{}) { // first, so that a refusal changes nothing
		if u.Job.Embedder, _, err = u.store.Embedder(ctx); err != nil {
			return Report{}, err
		}
	}
	if err := u.recordFolder(ctx, paths); err != nil {
		return Report{}, err
	}
	defer screen.Clear()
	if err := u.openEmbedder(ctx); err != nil {
		return Report{}, err
	}
	if u.embedder != nil {
		defer u.embedder.Close()
	}
	if err := u.update(ctx, paths); err != nil {
		return Report{}, fmt.Errorf("indexing into %s: %w", job.Out, err)
	}
	counts := u.store.QueryRowContext(ctx, "SELECT (SELECT count(*) FROM passages), (SELECT count(*) FROM chunks)")
	err = counts.Scan(&u.Passages, &u.Chunks)
	if err == nil && u.Chunks == 0 {
		err = usage.Errorf("no file in %s could be read", job.Dir)
	}
	return u.Report, err
}

func (u *updater) skip(path string, reason error) {
	u.Skipped = append(u.Skipped, Skipped{path, reason.Error()})
	u.screen.Notice(display.Plain(fmt.Sprintf("skipped %s: %v", path, reason)))
}

// recordFolder stores the folder and its encoding. A folder that shares a file with the last one is taken to have
// moved, and any other is refused.
func (u *updater) recordFolder(ctx context.Context, paths []string) error {
	stored, err := storedFiles(ctx, u.store)
	if err != nil {
		return err
	}
	here, err := filepath.Abs(u.Dir)
	if err != nil {
		return err
	}
	var folder, encoding string
	settings := u.store.QueryRowContext(ctx, "SELECT folder, encoding FROM settings")
	if err := settings.Scan(&folder, &encoding); err != nil {
		return err
	}
	sharesFile := slices.ContainsFunc(paths, func(path string) bool {
		_, isStored := stored[path]
		return isStored
	})
	if here != folder && len(stored) > 0 && !sharesFile {
		return usage.Errorf("%s is the index of %s, which this would replace; name another --out", u.Out, folder)
	}
	u.Encoding = cmp.Or(u.Encoding, encoding)
	return u.store.Change(ctx, func(tx *sql.Tx) error {
		w := writer{ctx: ctx, tx: tx}
		if u.Encoding != encoding { // so that every file is read again
			w.exec("UPDATE files SET sha256 = ''")
		}
		w.exec("UPDATE settings SET folder = ?, encoding = ?", here, u.Encoding)
		return w.err
	})
}

func (u *updater) openEmbedder(ctx context.Context) (err error) {
	source := u.Job.Embedder
	if source == (embedding.Source{}) {
		u.screen.Notice(display.Plain(fmt.Sprintf(lexicalNotice, u.Out)))
		return nil
	}
	status := func(line string) { u.screen.Printf("%s", display.Plain(line)) }
	u.screen.Status("starting the embedder")
	if u.embedder, err = embedding.Open(ctx, source, 0, u.Python, status); err != nil {
		return err
	}
	status("Embedding with " + cmp.Or(source.Server, source.Model)) // not before, since a URL with a key is refused
	u.Report.Embedder = u.embedder.Source
	if err = u.store.SetEmbedder(ctx, u.embedder.Source, u.embedder.Dimensions); err != nil {
		u.embedder.Close()
	}
	return err
}

func (u *updater) update(ctx context.Context, paths []string) error {
	// A file leaves stale once it has been read, so those that remain at the end are to be removed.
	stale, err := storedFiles(ctx, u.store)
	if err != nil {
		return err
	}
	var batch []file
	batchChunks := 0
	progress := u.screen.Counter("indexing")
	for i, path := range paths {
		progress(i, len(paths))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		f, err := u.read(path, stale[path])
		if err != nil {
			u.skip(path, err)
			continue
		}
		if f.parents == nil {
			u.Unchanged++
		} else {
			u.Indexed++
		}
		if f.version != stale[path] {
			batch = append(batch, f)
			batchChunks += len(f.chunks())
		}
		delete(stale, path)
		if batchChunks >= chunksPerCommit {
			if err := u.commit(ctx, batch, nil); err != nil {
				return err
			}
			batch = nil
			batchChunks = 0
		}
	}
	u.Removed = len(stale)
	return u.commit(ctx, batch, stale)
}

// read returns a file without parents if its content is still that of the stored version.
func (u *updater) read(path string, stored version) (file, error) {
	f := file{path: path, version: stored}
	full := filepath.Join(u.Dir, filepath.FromSlash(path))
	if info, err := os.Stat(full); err == nil { // Load reports a failure
		f.size = info.Size()
		f.modified = info.ModTime().UnixNano()
		if f.version == stored && stored.digest != "" {
			return f, nil
		}
	}
	raw, err := document.Load(os.DirFS(u.Dir), path)
	f.digest = fmt.Sprintf("%x", sha256.Sum256(raw))
	if err != nil || f.digest == stored.digest {
		return f, err
	}
	blocks, err := document.Parse(path, raw, u.Encoding)
	f.parents = divide(blocks)
	if errors.Is(err, document.ErrNotText) {
		err = fmt.Errorf("%w; save it as that, or name the --encoding of all the files", err)
	} else if err == nil && f.parents == nil {
		err = errors.New("it has no text")
	}
	return f, err
}

func (u *updater) commit(ctx context.Context, batch []file, gone map[string]version) (err error) {
	var texts []string
	for _, f := range batch {
		texts = append(texts, f.chunks()...)
	}
	vectors := make([]embedding.Vector, len(texts))
	if u.embedder != nil {
		if vectors, err = u.embedder.Embed(ctx, texts...); err != nil {
			return err
		}
	}
	return u.store.Change(ctx, func(tx *sql.Tx) error {
		w := writer{ctx: ctx, tx: tx, vectors: vectors}
		for path := range gone {
			w.remove(path)
		}
		for _, f := range batch {
			w.put(f)
		}
		return w.err
	})
}
