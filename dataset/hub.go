package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/rltool/rltool/internal/base/cache"
	"github.com/rltool/rltool/internal/base/usage"
)

// No part of the path begins with a dot, so none leads out of the data set.
var hubName = regexp.MustCompile(`^hf:(\w[\w.-]*/\w[\w.-]*)((?:/[^./\\][^/\\]*)*)$`)

// openHub reads "owner/name", or a subfolder or a file of it: "owner/name/config", "owner/name/data/hard.jsonl".
func openHub(ctx context.Context, name string, options Options) (*Source, error) {
	parts := hubName.FindStringSubmatch(name)
	if parts == nil {
		return nil, usage.Errorf("%q is no name on the Hub; "+
			"write hf:owner/name, or hf:owner/name/PATH for a subfolder or a file", name)
	}
	repository := parts[1]
	subpath := strings.TrimPrefix(parts[2], "/")
	hub := newHubClient()
	listing, err := hub.list(ctx, repository)
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", name, err)
	}
	fetch := func(file string) (string, error) {
		remote := hubFile{repository: repository, revision: listing.Revision, path: path.Join(subpath, file)}
		local, err := remote.fetch(ctx, hub)
		if err != nil {
			return "", fmt.Errorf("cannot fetch %s of %s: %w", remote.path, repository, err)
		}
		return local, nil
	}
	if slices.Contains(listing.Files, subpath) {
		local, err := fetch("")
		if err != nil {
			return nil, err
		}
		source, err := openFile(ctx, local, options)
		if err != nil {
			return nil, err
		}
		source.Name = name
		return source, nil
	}
	var files []string
	for _, file := range listing.Files {
		if rest, ok := strings.CutPrefix(file, strings.TrimPrefix(subpath+"/", "/")); ok {
			files = append(files, rest)
		}
	}
	if files == nil {
		return nil, usage.Errorf("%s has no file or folder %q. Its files are: %s",
			repository, subpath, firstNames(listing.Files))
	}
	return folder{name: name, files: files, local: fetch, published: true}.open(ctx, options)
}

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
	relative := filepath.Join(cacheFolder(f.repository), "snapshots", f.revision, f.path)
	own := filepath.Join(dir, relative)
	for _, path := range []string{own, filepath.Join(huggingFaceCache(), relative)} {
		if content, err := os.ReadFile(path); err == nil && f.verify(content) == nil {
			return path, nil
		}
	}
	route := url.URL{Path: "/datasets/" + f.repository + "/resolve/" + f.revision + "/" + f.path}
	content, err := hub.get(ctx, route.EscapedPath())
	if err != nil {
		return "", err
	}
	if err := f.verify(content); err != nil {
		return "", err
	}
	return own, writeToCache(own, content)
}

func writeToCache(path string, content []byte) error {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), maybe.WriteFile(path, content, 0o644)); err != nil {
		return fmt.Errorf("%w; make room there, or set RLTOOL_CACHE to another folder", err)
	}
	return nil
}

func (f hubFile) verify(content []byte) error {
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); f.sha256 != "" && got != f.sha256 {
		return fmt.Errorf("%s has the sha256 %s, not the pinned %s", f.path, got, f.sha256)
	}
	return nil
}

// cacheFolder is a data set's folder within Hugging Face's cache, and within rltool's.
func cacheFolder(repository string) string {
	return "datasets--" + strings.ReplaceAll(repository, "/", "--")
}

func huggingFaceHome() string {
	home, _ := os.UserHomeDir() // without one, the lookup simply misses
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface"))
}

func huggingFaceCache() string {
	return cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(huggingFaceHome(), "hub"))
}
