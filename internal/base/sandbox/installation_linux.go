package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/base/secret"
)

// An installation is a Python, and what a program needs to read of it.
type installation struct {
	executable string
	// folders may be listed, and files may be read. The files are named one by one, and are only code,
	// since a Python may share its folders with the user's packages, project or data.
	folders, files []string
}

// findInstallation takes the Python that the user has named, else the one on the PATH, else rltool's own.
// Its standard library is all that is used, which is not worth building the worker's environment for.
func findInstallation(ctx context.Context, s *Sandbox) (installation, error) {
	if cmp.Or(s.Python, os.Getenv("RLTOOL_PYTHON")) == "" {
		if found, err := inspect(ctx, "python3"); err == nil {
			return found, nil
		}
	}
	interpreter, err := python.Find(ctx, s.Python, s.status)
	if err != nil {
		return installation{}, err
	}
	return inspect(ctx, interpreter)
}

// whichPython sees through a launcher such as pyenv's, which needs the user's variables.
const whichPython = "import sys; assert sys.version_info >= (3, 9), 'it is older than 3.9'; print(sys.executable)"

func inspect(ctx context.Context, interpreter string) (found installation, err error) {
	launcher := exec.CommandContext(ctx, interpreter, "-I", "-S", "-c", whichPython)
	launcher.Env = secret.Filter{}.Environ()
	executable, err := output(launcher)
	if err != nil {
		return found, err
	}
	found.executable = strings.TrimSpace(string(executable))

	cmd := exec.CommandContext(ctx, found.executable, pythonArguments...)
	cmd.Env = append(environment("/"), libraryPath()...)
	cmd.Stdin = loaderInput([]string{"installation"})
	description, err := output(cmd)
	if err != nil {
		return found, err
	}
	var needs struct{ Path, Libraries []string }
	if err := json.Unmarshal(description, &needs); err != nil {
		return found, fmt.Errorf("%s did not describe itself: %w", interpreter, err)
	}
	found.folders = needs.Path
	found.files = needs.Libraries
	for _, folder := range needs.Path {
		found.files = append(found.files, modulesIn(folder)...)
	}
	return found, nil
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var log strings.Builder
	cmd.Stderr = &log
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the sandbox cannot use %s (%w): %s", cmd.Path, err, lastLine(log.String()))
	}
	return printed, nil
}

// libraryPath is for a Python that finds its own library only by this variable, as on many clusters.
func libraryPath() []string {
	if path := os.Getenv("LD_LIBRARY_PATH"); path != "" {
		return []string{"LD_LIBRARY_PATH=" + path}
	}
	return nil
}

// The first two are the user's. The others are large, and each file costs time when a process is confined.
var skippedFolders = []string{"site-packages", "dist-packages", "test", "tests", "idlelib", "lib2to3", "turtledemo"}

// modulesIn lists the files of code in an entry of Python's path.
func modulesIn(entry string) (files []string) {
	if filepath.Ext(entry) == ".zip" {
		return []string{entry}
	}
	_ = fs.WalkDir(os.DirFS(entry), ".", func(name string, file fs.DirEntry, err error) error {
		switch {
		case err != nil: // Python could not import from there either
		case file.IsDir() && slices.Contains(skippedFolders, file.Name()):
			return fs.SkipDir
		case file.IsDir(), strings.Contains(file.Name(), ".opt-"):
		case slices.Contains([]string{".py", ".pyc", ".so"}, filepath.Ext(name)):
			files = append(files, filepath.Join(entry, name))
		}
		return nil
	})
	return files
}
