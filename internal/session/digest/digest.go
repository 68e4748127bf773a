// Package digest identifies files, folders and programs by their content, so that a change is seen whatever the name.
package digest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/run"
)

// A Digest adds up contents. No path goes into it, so it is the same after a project has moved.
// What is absent or cannot be read counts as empty: whoever uses it will say so better.
type Digest struct {
	ctx  context.Context
	hash hash.Hash
}

// New returns a digest of values that JSON can hold. It stops reading once the context ends, and is then worthless.
func New(ctx context.Context, values ...any) *Digest {
	d := &Digest{ctx, sha256.New()}
	_ = json.NewEncoder(d.hash).Encode(values) // options have been checked, and problems were read from JSON
	return d
}

func (d *Digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }

// Path adds a file, or all that a folder holds apart from hidden files, runs and evaluations,
// which change as rltool works.
func (d *Digest) Path(path string) *Digest {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		d.file(path)
		return d
	}
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil
		}
		whole := filepath.Join(path, name)
		hidden := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__"
		switch {
		case entry.IsDir() && (hidden || run.Dir(whole).HoldsResults()):
			return fs.SkipDir
		case !entry.IsDir() && !hidden && !isLog(whole):
			fmt.Fprintln(d.hash, name)
			d.file(whole)
		}
		return d.ctx.Err()
	})
	return d
}

var modelFiles = []string{".safetensors", ".json", ".jinja", ".txt", ".model", ".py"}

// Model adds the files of a model's or an adapter's folder that are loaded.
func (d *Digest) Model(folder string) *Digest {
	entries, _ := os.ReadDir(folder) // a name on the Hub has none
	for _, entry := range entries {
		if slices.Contains(modelFiles, filepath.Ext(entry.Name())) {
			fmt.Fprintln(d.hash, entry.Name())
			d.file(filepath.Join(folder, entry.Name()))
		}
	}
	return d
}

func (d *Digest) file(path string) {
	if !isFile(path) { // opening a pipe would hang
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	content := sha256.New()
	for d.ctx.Err() == nil {
		if _, err := io.CopyN(content, file, 16<<20); err != nil {
			break
		}
	}
	d.hash.Write(content.Sum(nil))
}

// isLog reports whether a file is named as a log, or is where this process's own output goes.
func isLog(path string) bool {
	if filepath.Ext(path) == ".log" {
		return true
	}
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
		own, err := stream.Stat()
		return err == nil && os.SameFile(own, info)
	})
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
