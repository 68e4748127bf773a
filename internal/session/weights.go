package session

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
)

// A copy or an export of a run's result holds no record of its training, which is not for publishing.
// So that record is kept in the user's folder of settings, under a digest of the weights.

type rememberedHistory struct {
	run.Seen
	DataSHA256 string `json:"data_sha256"`
	ByPosition bool   `json:"by_position"`
}

// RememberWeights notes that the weights in a folder are a run's.
// If it cannot, their history will be said to be unknown.
func RememberWeights(folder string, of run.Ref) {
	h, err := HistoryOf(of.String())
	records, found := historiesFolder()
	if err != nil || !found || weightsSize(folder) == 0 {
		return
	}
	seen := run.Seen{Trained: h.Trained.Sorted(), HeldOut: h.heldOut.Sorted(), Unknown: h.unknown || h.incomplete != ""}
	_ = records.WriteJSON(weightsName(folder), rememberedHistory{seen, h.dataSHA256, h.byPosition})
}

func recallWeights(folder string) (History, bool) {
	records, found := historiesFolder()
	// The size comes first in a record's name, so that no other model's weights are read for nothing.
	sameSize, _ := fs.Glob(os.DirFS(string(records)), fmt.Sprint(weightsSize(folder), "-*"))
	var remembered rememberedHistory
	if !found || sameSize == nil || records.ReadJSON(weightsName(folder), &remembered) != nil {
		return History{}, false
	}
	h := historyFrom([]run.Seen{remembered.Seen}, remembered.DataSHA256)
	h.byPosition = remembered.ByPosition
	return h, true
}

// runWithWeights finds the run under runs/ whose result a folder is a copy of.
// That covers runs from before the records, or from elsewhere.
func runWithWeights(folder string) (run.Dir, bool) {
	size := weightsSize(folder)
	for _, dir := range run.Recent(run.InfoFile) {
		adapter, _, _ := dir.Adapter()
		if size > 0 && adapter != "" && weightsSize(adapter) == size && weightsName(adapter) == weightsName(folder) {
			return dir, true
		}
	}
	return "", false
}

func historiesFolder() (run.Dir, bool) {
	settings, err := os.UserConfigDir()
	return run.Dir(filepath.Join(settings, "rltool", "trained")), err == nil
}

func weightFiles(folder string) []string {
	names, _ := fs.Glob(os.DirFS(folder), "*.safetensors") // the pattern is valid
	return names
}

func weightsSize(folder string) (size int64) {
	for _, name := range weightFiles(folder) {
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil {
			size += info.Size()
		}
	}
	return size
}

func weightsName(folder string) string {
	weights := digest.New(context.Background())
	for _, name := range weightFiles(folder) {
		weights.Path(filepath.Join(folder, name))
	}
	return fmt.Sprint(weightsSize(folder), "-", weights, ".json")
}
