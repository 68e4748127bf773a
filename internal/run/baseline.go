package run

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/rltool/rltool/internal/base/cache"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/rollout"
)

// A Baseline is the untrained model's episodes on some problems, one for each, which later runs need not repeat.
// It holds no verdict and no reward, so those are always of the run that reads it.
type Baseline struct {
	// Identity is a digest of all that shaped the episodes.
	Identity string `json:"identity"`
	// Took is how long they ran.
	Took     time.Duration     `json:"took"`
	Episodes []rollout.Episode `json:"episodes"`
}

// A signedBaseline is a file of the cache. Its signature fails if it is damaged, or if somebody else wrote it.
type signedBaseline struct {
	Signature string          `json:"signature"`
	Baseline  json.RawMessage `json:"baseline"`
}

// BaselinesVariable names the folder of the baselines, in place of the cache. With "off", none is kept or used.
const BaselinesVariable = "RLTOOL_BASELINES"

const mostBaselineBytes = 256 << 20

// Baselines is the folder that keeps them. It is only a cache, so no fault in it is an error.
type Baselines struct {
	folder    string
	mostBytes int64
}

// OpenBaselines returns the user's, in a folder that nobody else can read, since episodes quote the user's data.
func OpenBaselines() (b Baselines, found bool) {
	parent := os.Getenv(BaselinesVariable)
	if parent == "off" {
		return b, false
	}
	if parent == "" {
		var err error
		if parent, err = cache.Dir(""); err != nil {
			return b, false
		}
	}
	// Its own folder, since old files in it are deleted.
	b = Baselines{folder: filepath.Join(parent, "baselines"), mostBytes: mostBaselineBytes}
	return b, os.MkdirAll(b.folder, 0o700) == nil && os.Chmod(b.folder, 0o700) == nil
}

func (b Baselines) path(identity string) string { return filepath.Join(b.folder, identity+".json") }

// Find returns the baseline of an identity, if this user has kept one and it is whole.
func (b Baselines) Find(identity string) (baseline Baseline, found bool) {
	var file signedBaseline
	content, err := os.ReadFile(b.path(identity))
	if err != nil || json.Unmarshal(content, &file) != nil || !secret.Signed(file.Baseline, file.Signature) {
		return Baseline{}, false
	}
	if json.Unmarshal(file.Baseline, &baseline) != nil || baseline.Identity != identity {
		return Baseline{}, false
	}
	_ = os.Chtimes(b.path(identity), time.Time{}, time.Now()) // so that it is the last to be deleted
	return baseline, true
}

// Keep stores a baseline, whole or not at all, so of two processes that write at once the later one wins.
func (b Baselines) Keep(baseline Baseline) {
	encoded, err := json.Marshal(baseline)
	if err != nil {
		return
	}
	file := signedBaseline{Baseline: encoded}
	file.Signature = secret.Sign(file.Baseline)
	content, _ := json.Marshal(file) // it has just been encoded
	if file.Signature == "" || int64(len(content)) > b.mostBytes {
		return
	}
	_ = maybe.WriteFile(b.path(baseline.Identity), content, 0o600)
	b.trim()
}

// trim deletes those that were used longest ago, until the rest are within the bound.
func (b Baselines) trim() {
	entries, _ := os.ReadDir(b.folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // another process may be trimming too
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		total += file.Size()
		if total > b.mostBytes {
			_ = os.Remove(filepath.Join(b.folder, file.Name()))
		}
	}
}

// WeightFiles returns the paths of a checkpoint's tensors and configuration, without its seal, which has times.
func (d Dir) WeightFiles() (paths []string) {
	for _, name := range append(d.matching("*.safetensors"), adapterConfig, modelConfig) {
		paths = append(paths, d.Path(name))
	}
	return paths
}
