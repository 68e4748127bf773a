package worker

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
)

// files moves folders between this machine and the worker's.
type files interface {
	// send returns the path at which the worker finds a folder.
	send(ctx context.Context, folder string) (string, error)
	// receive has the worker write at a path, and leaves the result in the folder.
	receive(ctx context.Context, folder string, write func(path string) error) error
}

type ownDisk struct{}

func (ownDisk) send(_ context.Context, folder string) (string, error) { return folder, nil }

func (ownDisk) receive(_ context.Context, folder string, write func(string) error) error {
	return write(folder)
}

// path is where the worker finds an adapter. No folder, which is the base model, stays none.
func (w *Worker) path(ctx context.Context, folder string) (string, error) {
	if folder == "" {
		return "", nil
	}
	path, err := w.files.send(ctx, folder)
	return path, w.Explain(ctx, err)
}

func pack(out io.Writer, folder string) error {
	archive := tar.NewWriter(out)
	if err := archive.AddFS(os.DirFS(folder)); err != nil {
		return err
	}
	return archive.Close()
}

// unpack writes nothing outside the folder.
func unpack(in io.Reader, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(in); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		file, err := root.Create(entry.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}
