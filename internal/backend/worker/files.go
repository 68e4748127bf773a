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

// localFiles is for a worker on this machine, which sees the same folders.
type localFiles struct{}

func (localFiles) send(_ context.Context, folder string) (string, error) { return folder, nil }

func (localFiles) receive(_ context.Context, folder string, write func(string) error) error {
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

// pack writes a folder as a tar archive.
func pack(out io.Writer, folder string) error {
	archive := tar.NewWriter(out)
	if err := archive.AddFS(os.DirFS(folder)); err != nil {
		return err
	}
	return archive.Close()
}

// unpack extracts a tar archive into a folder, and writes nothing outside it.
func unpack(in io.Reader, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewReader(in)
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if entry.Typeflag == tar.TypeDir {
			if err := root.MkdirAll(entry.Name, 0o755); err != nil {
				return err
			}
			continue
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
