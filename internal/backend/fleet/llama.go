package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/cache"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout/server"
)

// A slotLoader is for a llama-server router, which reads an adapter only when it starts a model's process.
// A slot is one of the router's models. To load a version, the adapter file of an unloaded slot is replaced, and
// the slot is started. Each version thus has a process and a cache of its own.
type slotLoader struct {
	client *server.Client
	worker *worker.Worker
	// files has the path of each slot's adapter.
	files map[string]string
	// free holds the slots that are unloaded.
	free chan string
}

// isSlot reports whether a model's adapter file is meant for rltool, so that no other file is ever overwritten.
func isSlot(m listedModel) bool {
	path := m.flagValue("--lora")
	matched, _ := filepath.Match("rltool-*.gguf", filepath.Base(path))
	return matched && filepath.IsAbs(path)
}

func newSlotLoader(client *server.Client, w *worker.Worker, slots []listedModel) *slotLoader {
	s := &slotLoader{client: client, worker: w, files: map[string]string{}, free: make(chan string, len(slots))}
	for _, slot := range slots {
		s.files[slot.ID] = slot.flagValue("--lora")
		if slot.Status.Value == "unloaded" {
			s.free <- slot.ID
		}
	}
	return s
}

func (s *slotLoader) load(ctx context.Context, _, folder string) (slot string, err error) {
	select {
	case slot = <-s.free:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if err := writeGGUF(ctx, s.worker, folder, s.files[slot]); err != nil {
		return "", err
	}
	if err := s.client.Post(ctx, "/models/load", map[string]string{"model": slot}, nil); err != nil {
		return "", err
	}
	status, err := s.waitWhile(ctx, slot, "loading")
	if err == nil && status != "loaded" {
		err = usage.Errorf("it could not start %s with %s; see its log", slot, s.files[slot])
	}
	return slot, err
}

func (s *slotLoader) unload(ctx context.Context, slot string) error {
	// The router refuses this if the process has died, which matters only if the slot then stays loaded.
	unloadErr := s.client.Post(ctx, "/models/unload", map[string]string{"model": slot}, nil)
	if _, err := s.waitWhile(ctx, slot, "loading", "loaded", "sleeping"); err != nil {
		return errors.Join(unloadErr, err)
	}
	s.free <- slot
	return nil
}

// waitWhile waits until a slot's status is none of these, and returns it.
func (s *slotLoader) waitWhile(ctx context.Context, slot string, statuses ...string) (string, error) {
	for {
		listed, err := listModels(ctx, s.client)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(listed, func(m listedModel) bool { return m.ID == slot })
		if i < 0 {
			return "", fmt.Errorf("the model %s has gone", slot)
		}
		status := listed[i].Status.Value
		if !slices.Contains(statuses, status) {
			return status, nil
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// writeGGUF writes an adapter as GGUF, or with no adapter the base model, whole or not at all.
func writeGGUF(ctx context.Context, w *worker.Worker, adapter, path string) error {
	folder, err := os.MkdirTemp(filepath.Dir(path), ".rltool-")
	if err != nil {
		return usage.Errorf("its files must be on a disk that rltool can write: %w", err)
	}
	defer os.RemoveAll(folder)
	if err := w.WriteGGUF(ctx, adapter, folder); err != nil {
		return err
	}
	return os.Rename(filepath.Join(folder, "model.gguf"), path)
}

// llamaPreset returns the router's preset file, with a slot for each version that may be loaded at once.
func (f *Fleet) llamaPreset(base, folder string) string {
	var preset strings.Builder
	for i := range f.config.maxLoadedVersions() {
		adapter := filepath.Join(folder, fmt.Sprintf("rltool-%d.gguf", i))
		fmt.Fprintf(&preset, "[rltool-%d]\nmodel = %s\nlora = %s\n", i, base, adapter)
	}
	return preset.String()
}

// prepareLlama writes the base model and the router's preset. A model from the Hub is converted once.
func (f *Fleet) prepareLlama(ctx context.Context) error {
	base := filepath.Join(f.scratch, "base.gguf")
	if w := f.worker; w.Revision != "" {
		folder, err := cache.Dir("gguf")
		if err != nil {
			return err
		}
		base = filepath.Join(folder, fmt.Sprintf("%.8x.gguf", sha256.Sum256([]byte(w.Model+w.Revision+w.Device))))
	}
	if _, err := os.Stat(base); err != nil {
		f.show.Printf("Converting %s to %s", f.worker.Model, base)
		if err := writeGGUF(ctx, f.worker, "", base); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(f.scratch, "rltool.ini"), []byte(f.llamaPreset(base, f.scratch)), 0o644)
}
