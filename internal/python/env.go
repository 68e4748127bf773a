// Package python builds the locked Python environment and owns the processes that run in it.
package python

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rltool/rltool/internal/cache"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/scripts"
)

const cpuIndex = "https://download.pytorch.org/whl/cpu"

var (
	gpuPackages = regexp.MustCompile(`(?m)^(nvidia-|cuda-|triton==).*\n`)
	torchPin    = regexp.MustCompile(`(?m)^torch==\S+`)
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
	env, err := buildOnce(ctx, "env", lock, func(dir string) error {
		status("Building a Python environment, once, in " + dir + " (" + size + ")")
		return install(ctx, dir, lock)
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

// unpack writes the embedded Python package into the cache, and returns the folder to import it from.
func unpack(ctx context.Context) (string, error) {
	sources, err := fs.Glob(scripts.Files, "*/*.py")
	if err != nil {
		return "", err
	}
	var content []byte
	for _, name := range sources {
		source, err := scripts.Files.ReadFile(name)
		if err != nil {
			return "", err
		}
		content = append(append(content, name...), source...)
	}
	return buildOnce(ctx, "scripts", content, func(dir string) error { return os.CopyFS(dir, scripts.Files) })
}

// buildOnce returns a cache folder named after content. The marker is written last, so an
// interrupted build starts again, and the lock makes a second process wait for the first.
func buildOnce(ctx context.Context, kind string, content []byte, build func(dir string) error) (string, error) {
	parent, err := cache.Dir(kind)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, fmt.Sprintf("%.6x", sha256.Sum256(content)))
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	marker := filepath.Join(dir, ".complete")
	if _, err := os.Stat(marker); err == nil {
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

func install(ctx context.Context, dir string, lock []byte) error {
	create, add, err := installer(ctx, dir)
	if err != nil {
		return err
	}
	if err := runStep(ctx, create); err != nil {
		return err
	}
	if torchPin.Match(lock) && wantsCPUBuild(ctx) && runStep(ctx, add, "--index-url", cpuIndex, string(torchPin.Find(lock))) == nil {
		lock = gpuPackages.ReplaceAll(lock, nil)
	}
	requirements := filepath.Join(dir, "requirements.txt")
	if err := os.WriteFile(requirements, lock, 0o644); err != nil {
		return err
	}
	return runStep(ctx, add, "-r", requirements)
}

// installer returns the commands that create an environment and add packages to it.
func installer(ctx context.Context, dir string) (create, add []string, err error) {
	if uv, err := exec.LookPath("uv"); err == nil {
		return []string{uv, "venv", "--no-project", "--python", ">=3.11", dir},
			[]string{uv, "pip", "install", "--no-deps", "--python", interpreter(dir)}, nil
	}
	for _, name := range []string{"python3", "python", "python3.13", "python3.12", "python3.11"} {
		if runStep(ctx, []string{name, "-c", "import sys; sys.exit(sys.version_info < (3, 11))"}) == nil {
			return []string{name, "-m", "venv", dir},
				[]string{interpreter(dir), "-m", "pip", "install", "--no-deps", "--no-compile"}, nil
		}
	}
	return nil, nil, fmt.Errorf("found neither Python 3.11 or later nor uv; install one of them, or set RLTOOL_PYTHON")
}

// wantsCPUBuild is true where PyPI's PyTorch would bring gigabytes of CUDA for nothing.
func wantsCPUBuild(ctx context.Context) bool {
	if _, err := exec.LookPath("nvidia-smi"); err == nil || runtime.GOOS != "linux" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, cpuIndex+"/torch/", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func runStep(ctx context.Context, command []string, args ...string) error {
	var log tail
	cmd := exec.CommandContext(ctx, command[0], append(command[1:], args...)...)
	cmd.Stdout, cmd.Stderr = &log, &log
	cmd.WaitDelay = time.Second
	release, err := startTethered(cmd)
	if err == nil {
		err = cmd.Wait()
		release()
	}
	if err != nil {
		return fmt.Errorf("building the Python environment: %s: %w\n%s", cmd, err, &log)
	}
	return nil
}

func interpreter(env string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(env, "Scripts", "python.exe")
	}
	return filepath.Join(env, "bin", "python")
}
