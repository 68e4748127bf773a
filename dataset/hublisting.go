package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/cache"
)

// A hubListing is the files of a data set at one revision.
type hubListing struct {
	Revision string
	Files    []string
}

// list asks the Hub, and keeps the answer. Offline it returns that answer, so that a file
// which was never fetched is an error and not a smaller set. Without one, it lists a cached copy.
func (h *hubClient) list(ctx context.Context, repository string) (hubListing, error) {
	dir, err := cache.Dir("data")
	if err != nil {
		return hubListing{}, err
	}
	kept := filepath.Join(dir, cacheFolder(repository), "listing.json")
	if h.offline {
		if content, err := os.ReadFile(kept); err == nil {
			return parseListing(content)
		}
		for _, root := range []string{huggingFaceCache(), dir} {
			if listing := listSnapshot(filepath.Join(root, cacheFolder(repository))); listing.Files != nil {
				return listing, nil
			}
		}
		return hubListing{}, errors.New("HF_HUB_OFFLINE is set, and no copy is cached; unset it to download one")
	}
	content, err := h.get(ctx, "/api/datasets/"+repository)
	if err != nil {
		return hubListing{}, fmt.Errorf("%w. Check the name and the network. "+
			"For a private set, run `hf auth login` or set HF_TOKEN; for a cached copy, set HF_HUB_OFFLINE=1", err)
	}
	listing, err := parseListing(content)
	if err == nil {
		_ = writeToCache(kept, content) // a full cache that cannot be written to still serves
	}
	return listing, err
}

func parseListing(content []byte) (hubListing, error) {
	var answer struct {
		SHA      string
		Siblings []struct{ RFilename string }
	}
	if err := json.Unmarshal(content, &answer); err != nil || !filepath.IsLocal(answer.SHA) {
		return hubListing{}, fmt.Errorf("the Hub's listing cannot be read: %.200s", content)
	}
	listing := hubListing{Revision: answer.SHA}
	for _, file := range answer.Siblings {
		if filepath.IsLocal(file.RFilename) {
			listing.Files = append(listing.Files, file.RFilename)
		}
	}
	return listing, nil
}

// listSnapshot lists the revision that refs/main names in a cache's folder, or else its only one.
func listSnapshot(dir string) (listing hubListing) {
	main, _ := os.ReadFile(filepath.Join(dir, "refs", "main"))
	snapshots, _ := os.ReadDir(filepath.Join(dir, "snapshots"))
	i := slices.IndexFunc(snapshots, func(snapshot os.DirEntry) bool {
		return len(snapshots) == 1 || snapshot.Name() == strings.TrimSpace(string(main))
	})
	if i < 0 {
		return listing
	}
	listing.Revision = snapshots[i].Name()
	snapshot := os.DirFS(filepath.Join(dir, "snapshots", listing.Revision))
	_ = fs.WalkDir(snapshot, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			listing.Files = append(listing.Files, name)
		}
		return err
	})
	return listing
}
