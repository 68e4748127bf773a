//go:build unix

package python

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// withUV leaves on the path only a uv that runs this script to install.
func withUV(t *testing.T, install string) {
	bin := t.TempDir()
	script := "#!/bin/sh\nPATH=/bin:/usr/bin\nif [ $1 = venv ]; then mkdir -p \"$5/bin\"; touch \"$5/bin/python\"; " +
		"else\n" + install + "\nfi"
	if err := os.WriteFile(filepath.Join(bin, "uv"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
}

func TestTheFirstSetUpSurvivesAnInterruptionAndASecondStart(t *testing.T) {
	t.Setenv("RLTOOL_CACHE", t.TempDir())
	t.Setenv("PIP_INDEX_URL", "https://mirror.example/simple")
	withUV(t, "echo 'Downloading torch (858.1MiB)'; sleep 600")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if _, err := ForReports(ctx, func(status string) {
		if status == "  downloading torch (858.1MiB)" {
			interrupt()
		}
	}); err == nil {
		t.Fatal("an interrupted build was taken as whole")
	}

	withUV(t,
		`echo "$UV_INDEX_URL" >> "$RLTOOL_CACHE/builds"; until [ -e "$RLTOOL_CACHE/waited" ]; do sleep 0.01; done`)
	var starts sync.WaitGroup
	for range 2 {
		starts.Go(func() {
			if _, err := ForReports(t.Context(), func(status string) {
				if strings.HasPrefix(status, "Waiting") {
					_ = os.WriteFile(os.ExpandEnv("$RLTOOL_CACHE/waited"), nil, 0o644)
				}
			}); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	builds, _ := os.ReadFile(os.ExpandEnv("$RLTOOL_CACHE/builds"))
	if string(builds) != "https://mirror.example/simple\n" {
		t.Errorf("want one build, from the mirror; got %q", builds)
	}

	python, _ := ForReports(t.Context(), func(string) {})
	_ = os.Remove(python)
	_, _ = ForReports(t.Context(), func(string) {})
	if _, err := os.Stat(python); err != nil {
		t.Errorf("an environment that lost its Python was not built again: %v", err)
	}
}

func TestAMissingOrOldPythonGetsTheCommandThatFixesIt(t *testing.T) {
	t.Setenv("RLTOOL_CACHE", t.TempDir())
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for range 2 {
		_, err := ForReports(t.Context(), func(string) {})
		if err == nil || !strings.Contains(err.Error(), "3.11") || !strings.Contains(err.Error(), "Install uv") {
			t.Errorf("got %v", err)
		}
		_ = os.WriteFile(filepath.Join(bin, "python3"), []byte("#!/bin/sh\nexit 1"), 0o755)
	}
}

func TestOnlyLargeDownloadsAreShown(t *testing.T) {
	var shown []string
	in := installation{status: func(status string) { shown = append(shown, strings.TrimSpace(status)) }}
	for _, output := range []string{"  Downloading nvidia_cudnn-9.1-py3-none-any.whl (706.",
		"8 MB)\nDownloading six-1.0-any.whl (11 kB)\nDownloading x (1.2MiB)\n",
		"  Downloading https://mirror.example/a/torch-2.1.whl (1.1 GB)\nInstalling collected packages: six\n"} {
		_, _ = in.Write([]byte(output))
	}
	got := strings.Join(shown, "; ")
	if got != "downloading nvidia_cudnn (706.8 MB); downloading torch (1.1 GB); installing" {
		t.Error(got)
	}
}
