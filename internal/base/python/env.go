// Package python builds the locked Python environment and owns the processes that run in it.
package python

import (
	"bytes"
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

	"github.com/rltool/rltool/internal/base/cache"
	"github.com/rltool/rltool/internal/base/usage"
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
	return forWorker(ctx, status)
}

// forWorker returns the interpreter whose PyTorch suits the machine's NVIDIA card. If that cannot be had it returns
// the one for a machine without a card, so that --device cpu works. The worker refuses any other device there.
func forWorker(ctx context.Context, status func(string)) (string, error) {
	plain := environment{lock: embedded("requirements.lock"), size: "up to 6 GB, a few minutes"}
	gpu, found := findCard(ctx, loadedDriver)
	if !found {
		return plain.open(ctx, status)
	}
	build, err := buildFor(gpu)
	if err != nil {
		status("No build of PyTorch suits the NVIDIA card: " + err.Error())
		return plain.open(ctx, status)
	}
	forCard := plain
	forCard.torch = build
	if !forCard.isBuilt() && (cardsAreHidden() || build.isOnPyPI(runtime.GOOS) && plain.holdsWholeLock()) {
		return plain.open(ctx, status)
	}
	path, err := forCard.open(ctx, status)
	if err == nil || ctx.Err() != nil {
		return path, err
	}
	status(fmt.Sprintf("PyTorch %s, which the NVIDIA card needs, could not be installed: %v", build.version(), err))
	return plain.open(ctx, status)
}

// ForReports returns the interpreter of a small environment with TensorBoard and W&B, which most runs do without.
func ForReports(ctx context.Context, status func(string)) (string, error) {
	return environment{lock: embedded("report.lock"), size: "for --report, 0.3 GB"}.open(ctx, status)
}

// An environment is a lock file's packages, with a certain build of PyTorch if it is for a GPU.
type environment struct {
	lock  []byte
	torch torchBuild
	// needsCUDA keeps the lock's own PyTorch, where otherwise the build for the CPU would do.
	needsCUDA bool
	// size tells the user what a build will cost.
	size string
}

// key is all that decides what the environment holds.
func (e environment) key() []byte {
	if e.torch == (torchBuild{}) {
		return e.lock
	}
	return fmt.Appendf(nil, "%s\ntorch==%s", e.lock, e.torch.version())
}

// open returns the interpreter, after building the environment if need be.
func (e environment) open(ctx context.Context, status func(string)) (string, error) {
	waiting := func() { status("Waiting for another rltool to build the Python environment") }
	env, err := buildOnce(ctx, "env", interpreter(""), e.key(), waiting, func(dir string) error {
		status("Building a Python environment, once, in " + dir + " (" + e.size + ")")
		return (&installation{dir: dir, status: status}).install(ctx, e)
	})
	return interpreter(env), err
}

func (e environment) isBuilt() bool {
	dir, err := cacheFolder("env", e.key())
	return err == nil && isWhole(dir, interpreter(""))
}

// holdsWholeLock is true if the environment was built with PyPI's PyTorch, and not with the one for the CPU.
func (e environment) holdsWholeLock() bool {
	dir, err := cacheFolder("env", e.key())
	if err != nil || !isWhole(dir, interpreter("")) {
		return false
	}
	installed, err := os.ReadFile(filepath.Join(dir, requirementsFile))
	return err == nil && bytes.Equal(installed, e.lock)
}

func embedded(name string) []byte {
	content, _ := scripts.Files.ReadFile(name) // the names are constants
	return content
}

// LockedVersion returns the version of a library that rltool is tested with.
func LockedVersion(library string) string {
	_, rest, _ := strings.Cut(string(embedded("requirements.lock")), "\n"+library+"==")
	version, _, _ := strings.Cut(strings.ReplaceAll(rest, " ", "\n"), "\n")
	return version
}

// Digest identifies the embedded Python package.
func Digest() string {
	return digestOf(scripts.Files)
}

func digestOf(files fs.FS) string {
	top, _ := fs.Glob(files, "*/*.py") // the patterns are valid
	nested, _ := fs.Glob(files, "*/*/*.py")
	hash := sha256.New()
	for _, name := range append(top, nested...) {
		source, _ := fs.ReadFile(files, name) // it was just listed
		fmt.Fprintf(hash, "%s%s", name, source)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// unpack writes the embedded Python package into the cache, and returns the folder to import it from.
func unpack(ctx context.Context) (string, error) {
	copyScripts := func(dir string) error { return os.CopyFS(dir, scripts.Files) }
	return buildOnce(ctx, "scripts", "rltool_worker", []byte(Digest()), func() {}, copyScripts)
}

// buildOnce returns a cache folder named after content. The marker is written last, so an
// interrupted build starts again, and the lock makes a second process wait for the first.
// It is also built again if its vital entry has gone, as an interpreter does when the system's Python is upgraded.
func buildOnce(
	ctx context.Context, kind, vital string, content []byte, waiting func(), build func(dir string) error,
) (string, error) {
	dir, err := cacheFolder(kind, content)
	if err != nil {
		return "", err
	}
	if isWhole(dir, vital) {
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
	if isWhole(dir, vital) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := build(dir); err != nil {
		_ = os.RemoveAll(dir) // it may be gigabytes, and may never be tried again
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, marker), nil, 0o644)
}

const marker = ".complete"

func cacheFolder(kind string, content []byte) (string, error) {
	parent, err := cache.Dir(kind)
	return filepath.Join(parent, fmt.Sprintf("%.6x", sha256.Sum256(content))), err
}

func isWhole(dir, vital string) bool {
	_, unfinished := os.Stat(filepath.Join(dir, marker))
	_, broken := os.Stat(filepath.Join(dir, vital))
	return unfinished == nil && broken == nil
}

func interpreter(env string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(env, "Scripts", "python.exe")
	}
	return filepath.Join(env, "bin", "python")
}
