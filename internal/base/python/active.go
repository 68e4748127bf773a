package python

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rltool/rltool/internal/base/secret"
)

// Active returns the interpreter of the virtual or conda environment that the user has activated, or "".
func Active() string {
	env := cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"))
	if env == "" {
		return ""
	}
	condaOnWindows := filepath.Join(env, "python.exe")
	for _, path := range []string{interpreter(env), condaOnWindows} {
		if found, err := exec.LookPath(path); err == nil {
			return found
		}
	}
	return ""
}

// runModule does the work of -P -m, of which Python before 3.11 lacks the first.
const runModule = "import sys; sys.path[:] = filter(None, sys.path); " +
	"import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"

// PortableModule is [ModuleWith] for an interpreter that may be older than the worker needs.
func PortableModule(
	ctx context.Context, secrets secret.Filter, interpreter, module string, args ...string,
) (*exec.Cmd, error) {
	return command(ctx, secrets, interpreter, append([]string{"-c", runModule, module}, args...))
}
