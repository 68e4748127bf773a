package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/rltool/rltool/internal/cache"
	"github.com/rltool/rltool/internal/usage"
)

// openHub reads "owner/name", or a subfolder of it: "owner/name/config".
func openHub(ctx context.Context, name string, options Options) (*Source, error) {
	parts := hubName.FindStringSubmatch(name)
	if parts == nil {
		return nil, usage.Errorf("%q is no name on the Hub; write hf:owner/name, or hf:owner/name/subfolder", name)
	}
	hub := new(hubClient)
	content, err := hub.get(ctx, "/api/datasets/"+parts[1])
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w. Check the name and the network, or set HF_TOKEN for a private set", name, err)
	}
	var listing struct {
		SHA      string
		Siblings []struct{ RFilename string }
	}
	if err := json.Unmarshal(content, &listing); err != nil || !filepath.IsLocal(listing.SHA) {
		return nil, fmt.Errorf("the Hub's listing of %s cannot be read: %.200s", name, content)
	}
	folder := strings.TrimPrefix(parts[2]+"/", "/")
	var files []string
	for _, file := range listing.Siblings {
		if within, ok := strings.CutPrefix(file.RFilename, folder); ok && filepath.IsLocal(within) {
			files = append(files, within)
		}
	}
	return openSplits(ctx, name, files, options, func(file string) (string, error) {
		path, err := hubFile{repository: parts[1], revision: listing.SHA, path: folder + file}.fetch(ctx, hub)
		if err != nil {
			return "", fmt.Errorf("cannot fetch %s of %s: %w", file, name, err)
		}
		return path, nil
	})
}

var hubName = regexp.MustCompile(`^hf:(\w[\w.-]*/\w[\w.-]*)((?:/\w[\w.-]*)*)$`)

// A hubFile is one file of a data set on the Hugging Face Hub, at a fixed revision.
type hubFile struct {
	repository, revision, path string
	sha256                     string // empty where it is not known
}

// fetch returns the path of a local copy: Hugging Face's own, rltool's, or a new download.
func (f hubFile) fetch(ctx context.Context, hub *hubClient) (string, error) {
	dir, err := cache.Dir("data")
	if err != nil {
		return "", err
	}
	relative := filepath.Join("datasets--"+strings.ReplaceAll(f.repository, "/", "--"), "snapshots", f.revision, f.path)
	own := filepath.Join(dir, relative)
	for _, path := range []string{own, filepath.Join(huggingFaceCache(), relative)} {
		if content, err := os.ReadFile(path); err == nil && f.verify(content) == nil {
			return path, nil
		}
	}
	content, err := hub.get(ctx, "/datasets/"+f.repository+"/resolve/"+f.revision+"/"+f.path)
	if err != nil {
		return "", err
	}
	if err := f.verify(content); err != nil {
		return "", err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(own), 0o755), maybe.WriteFile(own, content, 0o644)); err != nil {
		return "", fmt.Errorf("%w; make room there, or set RLTOOL_CACHE to another folder", err)
	}
	return own, nil
}

func (f hubFile) verify(content []byte) error {
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); f.sha256 != "" && got != f.sha256 {
		return fmt.Errorf("%s has the sha256 %s, not the pinned %s", f.path, got, f.sha256)
	}
	return nil
}

func huggingFaceCache() string {
	home, _ := os.UserHomeDir() // without one, the lookup simply misses
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	return cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface")), "hub"))
}
