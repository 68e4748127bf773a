package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/base/usage"
)

func TestWithoutAnyMeansItRefuses(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := (&Sandbox{landlockABI: new(0)}).Run(t.Context(), "print(1)")
	for _, want := range []string{"no Landlock", "neither docker nor podman", "install Docker or Podman"} {
		if !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from %v", want, err)
		}
	}
}

// scriptedRuntime records its commands, and runs a container's Python unconfined. It fails once "down" exists.
const scriptedRuntime = `#!/bin/sh
cd %q
echo "$@" >> commands
[ -e down ] && exit 1
case $1 in
image) [ -e pulled ] ;;
pull) : > pulled ;;
run) while [ "$1" != python ]; do shift; done; shift; exec %q "$@" ;;
esac`

func TestAContainerRuntimeServesWhereTheKernelCannot(t *testing.T) {
	python := must(inspect(t.Context(), "python3")).executable
	folder := t.TempDir()
	script := fmt.Appendf(nil, scriptedRuntime, folder, python)
	if err := os.WriteFile(filepath.Join(folder, "podman"), script, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder)
	s := &Sandbox{landlockABI: new(0)}
	if means := must(s.Open(t.Context())); means != "containers of podman" {
		t.Errorf("the means is %s", means)
	}
	for code, want := range map[string]bool{"def f(): return 1": true, "def f(): return 2": false} {
		if must(s.Passes(t.Context(), Tests{Code: "assert f() == 1"}, []string{code})) != want {
			t.Errorf("%q is misjudged", code)
		}
	}
	commands := string(must(os.ReadFile(filepath.Join(folder, "commands"))))
	for _, want := range []string{
		"run --rm", "--network=none", "--read-only", "--cap-drop=ALL", "--user=65534", "--pids-limit=256",
		"--memory=1073741824", "timeout --signal=KILL 100", "rm --force rltool-sandbox-",
	} {
		if count := strings.Count(commands, want); count != 5 { // the trial, and two for each solution
			t.Errorf("%d commands have %q", count, want)
		}
	}
	newFile(folder, "down")
	if _, err := s.Run(t.Context(), "1"); err == nil {
		t.Error("a runtime that is down gave no error")
	}
}
