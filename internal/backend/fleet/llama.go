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

// A slotShelf is a llama-server router's. That reads an adapter only as it starts a model's process, so a slot is
// a model whose adapter file is replaced while it is unloaded. Each version thus has a process and a cache of its own.
type slotShelf struct {
	client *server.Client
	worker *worker.Worker
	files  map[string]string
	free   chan string
}

// isSlot keeps a server from having any other file overwritten.
func isSlot(m listedModel) bool {
	matched, _ := filepath.Match("rltool-*.gguf", filepath.Base(m.argument("--lora")))
	return matched && filepath.IsAbs(m.argument("--lora"))
}

func newSlotShelf(client *server.Client, w *worker.Worker, slots []listedModel) *slotShelf {
	s := &slotShelf{client: client, worker: w, files: map[string]string{}, free: make(chan string, len(slots))}
	for _, slot := range slots {
		if s.files[slot.ID] = slot.argument("--lora"); slot.Status.Value == "unloaded" {
			s.free <- slot.ID
		}
	}
	return s
}

func (s *slotShelf) load(ctx context.Context, _, folder string) (slot string, err error) {
	select {
	case slot = <-s.free:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if err := convert(ctx, s.worker, folder, s.files[slot]); err != nil {
		return "", err
	}
	if err := s.client.Post(ctx, "/models/load", map[string]string{"model": slot}, nil); err != nil {
		return "", err
	}
	status, err := s.leaves(ctx, slot, "loading")
	if err == nil && status != "loaded" {
		err = usage.Errorf("it could not start %s with %s; see its log", slot, s.files[slot])
	}
	return slot, err
}

func (s *slotShelf) unload(ctx context.Context, slot string) error {
	refused := s.client.Post(ctx, "/models/unload", map[string]string{"model": slot}, nil) // as it is if the process has died
	if _, err := s.leaves(ctx, slot, "loading", "loaded", "sleeping"); err != nil {
		return errors.Join(refused, err)
	}
	s.free <- slot
	return nil
}

// leaves waits until a slot's status is none of these, and returns it.
func (s *slotShelf) leaves(ctx context.Context, slot string, statuses ...string) (string, error) {
	for {
		listed, err := list(ctx, s.client)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(listed, func(m listedModel) bool { return m.ID == slot }); i < 0 {
			return "", fmt.Errorf("the model %s has gone", slot)
		} else if status := listed[i].Status.Value; !slices.Contains(statuses, status) {
			return status, nil
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// convert writes an adapter as GGUF, or with no adapter the base model, whole or not at all.
func convert(ctx context.Context, w *worker.Worker, adapter, path string) error {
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

func (f *Fleet) llamaPreset(base, folder string) string {
	var preset strings.Builder
	for i := range f.config.versions() {
		fmt.Fprintf(&preset, "[rltool-%d]\nmodel = %s\nlora = %s\n", i, base, filepath.Join(folder, fmt.Sprintf("rltool-%d.gguf", i)))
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
		if err := convert(ctx, f.worker, "", base); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(f.scratch, "rltool.ini"), []byte(f.llamaPreset(base, f.scratch)), 0o644)
}
