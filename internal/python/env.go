// Package python builds the locked Python environment and owns the processes that run in it.
package python

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rltool/rltool/internal/cache"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/scripts"
)

// Find returns the interpreter that is named, or $RLTOOL_PYTHON, or else that of the locked
// environment, which it builds on first use. status hears what the build is doing.
func Find(ctx context.Context, named string, status func(string)) (string, error) {
	if named == "" {
		named = os.Getenv("RLTOOL_PYTHON")
	}
	if named != "" {
		if info, err := os.Stat(named); err == nil && info.IsDir() {
			named = interpreter(named)
		}
		path, err := exec.LookPath(named)
		if err != nil {
			return "", usage.Errorf("--python or RLTOOL_PYTHON must name an interpreter or its environment: %w", err)
		}
		return path, nil
	}
	return locked(ctx, "requirements.lock", "up to 6 GB, a few minutes", status)
}

// ForReports returns the interpreter of a small environment with TensorBoard and W&B, which most runs do without.
func ForReports(ctx context.Context, status func(string)) (string, error) {
	return locked(ctx, "report.lock", "for --report, 0.3 GB", status)
}

func locked(ctx context.Context, lockFile, size string, status func(string)) (string, error) {
	lock, err := scripts.Files.ReadFile(lockFile)
	if err != nil {
		return "", err
	}
	waiting := func() { status("Waiting for another rltool to build the Python environment") }
	env, err := buildOnce(ctx, "env", interpreter(""), lock, waiting, func(dir string) error {
		status("Building a Python environment, once, in " + dir + " (" + size + ")")
		return (&installation{dir: dir, status: status}).install(ctx, lock)
	})
	return interpreter(env), err
}

// LockedVersion returns the version of a library that rltool is tested with.
func LockedVersion(library string) string {
	lock, _ := scripts.Files.ReadFile("requirements.lock") // it is embedded
	_, rest, _ := strings.Cut(string(lock), "\n"+library+"==")
	version, _, _ := strings.Cut(strings.ReplaceAll(rest, " ", "\n"), "\n")
	return version
}

// Digest identifies the embedded Python package.
func Digest() string {
	sources, _ := fs.Glob(scripts.Files, "*/*.py") // the pattern is valid, and its files are embedded
	hash := sha256.New()
	for _, name := range sources {
		source, _ := scripts.Files.ReadFile(name)
		fmt.Fprintf(hash, "%s%s", name, source)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// unpack writes the embedded Python package into the cache, and returns the folder to import it from.
func unpack(ctx context.Context) (string, error) {
	return buildOnce(ctx, "scripts", "rltool_worker", []byte(Digest()), func() {}, func(dir string) error { return os.CopyFS(dir, scripts.Files) })
}

// buildOnce returns a cache folder named after content. The marker is written last, so an
// interrupted build starts again, and the lock makes a second process wait for the first.
// It is also built again if its vital entry has gone, as an interpreter does when the system's Python is upgraded.
func buildOnce(ctx context.Context, kind, vital string, content []byte, waiting func(), build func(dir string) error) (string, error) {
	parent, err := cache.Dir(kind)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, fmt.Sprintf("%.6x", sha256.Sum256(content)))
	marker := filepath.Join(dir, ".complete")
	whole := func() bool {
		_, unfinished := os.Stat(marker)
		_, broken := os.Stat(filepath.Join(dir, vital))
		return unfinished == nil && broken == nil
	}
	if whole() {
		return dir, nil // without the lock, so that a finished cache may be read-only
	}
	lock := flock.New(dir + ".lock")
	if free, err := lock.TryLock(); err == nil && !free {
		waiting()
	}
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if whole() {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o644)
}

func interpreter(env string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(env, "Scripts", "python.exe")
	}
	return filepath.Join(env, "bin", "python")
}
