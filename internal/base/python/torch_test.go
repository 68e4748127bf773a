//go:build linux

package python

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// An installer is uv or Python. It logs its arguments and requirements, and fails on those that match $UNREACHABLE.
const installer = `PATH=/bin:/usr/bin
for last; do :; done
case "$*" in
-c*) ;;
*venv\ *) mkdir -p "$last/bin"; cp "$0" "$last/bin/python";;
*${UNREACHABLE:-nothing}*) echo 'the index is down'; exit 1;;
*" -r "*) cat "$last" >> "$RLTOOL_CACHE/installed";;
*) echo "$UV_TORCH_BACKEND$*" >> "$RLTOOL_CACHE/installed";;
esac`

// A machine has an empty cache, a stand-in for PyTorch's index, and only scripted programs on its path.
type machine struct {
	t          *testing.T
	bin, index string
}

func newMachine(t *testing.T, installerName string) machine {
	if _, err := os.Stat(loadedDriver); err == nil {
		t.Skip("a real NVIDIA driver would be found")
	}
	index := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(index.Close)
	m := machine{t: t, bin: t.TempDir(), index: index.URL}
	t.Setenv("PATH", m.bin)
	t.Setenv("RLTOOL_CACHE", t.TempDir())
	t.Setenv("RLTOOL_PYTHON", "")
	t.Setenv("RLTOOL_TORCH_INDEX", index.URL)
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	m.script(installerName, installer)
	return m
}

func (m machine) script(name, body string) {
	if err := os.WriteFile(filepath.Join(m.bin, name), []byte("#!/bin/sh\n"+body), 0o755); err != nil {
		m.t.Fatal(err)
	}
}

func (m machine) withCards(listing string) { m.script("nvidia-smi", "echo '"+listing+"'") }

// find returns the interpreter, what was installed for it, and what the user was told.
func (m machine) find() (path, installed, told string) {
	m.t.Helper()
	log := os.ExpandEnv("$RLTOOL_CACHE/installed")
	_ = os.Remove(log)
	path, err := Find(m.t.Context(), "", func(status string) { told += status + "\n" })
	if err != nil {
		m.t.Fatal(err)
	}
	logged, _ := os.ReadFile(log)
	return path, string(logged), told
}

func TestTheBuildSuitsTheDriverAndTheCard(t *testing.T) {
	for _, installerName := range []string{"uv", "python3"} {
		for _, c := range []struct{ cards, backend string }{
			{"575.57.08, 12.0", "cu128"},
			{"535.183.01, 8.9", "cu126"},
			{"580.65.06, 7.0", "cu126"},
			{"570.86.15, 6.1\n570.86.15, 8.6", "cu128"},
		} {
			t.Run(installerName+" "+c.cards, func(t *testing.T) {
				m := newMachine(t, installerName)
				t.Setenv("UV_TORCH_BACKEND", "the user's backend")
				m.withCards(c.cards)
				_, installed, _ := m.find()
				// Without --no-deps, so that the build's own CUDA libraries come too.
				withLibraries := fmt.Sprintf("--extra-index-url %s/%s torch==2.11.0+%[2]s\n", m.index, c.backend)
				if !strings.HasSuffix(installed, withLibraries) || !strings.Contains(installed, "\ntrl==") {
					t.Errorf("want the lock, and then %s; installed:\n%s", withLibraries, installed)
				}
				for _, unwanted := range []string{"\nnvidia-", "\ntorch==", "\ntriton==", "the user's backend"} {
					if strings.Contains(installed, unwanted) {
						t.Errorf("%q is among what was installed:\n%s", unwanted, installed)
					}
				}
			})
		}
	}
}

func TestEachBuildHasItsOwnEnvironment(t *testing.T) {
	m := newMachine(t, "uv")
	lock := embedded("requirements.lock")
	forCPU, installed, _ := m.find()
	if !strings.Contains(forCPU, fmt.Sprintf("/%.6x/", sha256.Sum256(lock))) ||
		!strings.Contains(installed, m.index+"/cpu") {
		t.Errorf("want the CPU's build, keyed by the lock alone; got %s with:\n%s", forCPU, installed)
	}

	m.withCards("550.54.14, 9.0")
	forOldDriver, _, _ := m.find()
	m.withCards("580.65.06, 9.0")
	forNewDriver, installed, _ := m.find()
	if forOldDriver == forCPU || forNewDriver == forCPU || forNewDriver == forOldDriver || installed != string(lock) {
		t.Errorf("got %s, %s and %s, the last with:\n%s", forCPU, forOldDriver, forNewDriver, installed)
	}

	m.withCards("590.44.01, 9.0")
	if path, installed, _ := m.find(); path != forNewDriver || installed != "" {
		t.Errorf("a driver that takes the same build got %s, with:\n%s", path, installed)
	}
}

func TestAnEnvironmentThatHasPyPIsBuildServesACardToo(t *testing.T) {
	m := newMachine(t, "uv")
	t.Setenv("UNREACHABLE", "/cpu")
	before, _, _ := m.find()
	m.withCards("580.65.06, 9.0")
	if path, installed, _ := m.find(); path != before || installed != "" {
		t.Errorf("got %s, with:\n%s", path, installed)
	}
}

func TestTheCPUStillWorksWhereTheCardsBuildCannotBeHad(t *testing.T) {
	m := newMachine(t, "uv")
	forCPU, _, _ := m.find()
	t.Setenv("UNREACHABLE", "cu126")
	for cards, cause := range map[string]string{
		"550.54.14, 9.0":  "the index is down",
		"470.256.02, 7.5": "470, is too old",
		"550.54.14, 12.0": "550, is too old",
		"470.256.02, 3.7": "3.7, is too old",
	} {
		m.withCards(cards)
		if path, _, told := m.find(); path != forCPU || !strings.Contains(told, cause) {
			t.Errorf("%s: got %s, and was told:\n%s", cards, path, told)
		}
	}

	t.Setenv("UNREACHABLE", "")
	m.withCards("550.54.14, 9.0")
	if path, _, _ := m.find(); path == forCPU {
		t.Error("the card's build was not tried again")
	}
}

func TestHiddenCardsCostNoDownload(t *testing.T) {
	m := newMachine(t, "uv")
	forCPU, _, _ := m.find()
	m.withCards("580.65.06, 9.0")
	for _, visible := range []string{"", "-1"} {
		t.Setenv("CUDA_VISIBLE_DEVICES", visible)
		if path, installed, _ := m.find(); path != forCPU || installed != "" {
			t.Errorf("with %q, got %s and installed:\n%s", visible, path, installed)
		}
	}
}

func TestTheLoadedDriverStandsInForNvidiaSMI(t *testing.T) {
	m := newMachine(t, "uv")
	version := filepath.Join(t.TempDir(), "version")
	m.script("nvidia-smi", "echo 'NVML library version: 580.65'; exit 18")
	if gpu, found := findCard(t.Context(), version); found {
		t.Errorf("found %+v without a driver", gpu)
	}
	if err := os.WriteFile(version, []byte("550.144.03\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if gpu, _ := findCard(t.Context(), version); gpu != (card{driver: 550}) {
		t.Errorf("found %+v", gpu)
	}
}

func TestTheLockedBackendIsThatOfTheLock(t *testing.T) {
	parts := strings.Split(LockedVersion("cuda-toolkit"), ".")
	if want := "cu" + parts[0] + parts[1]; lockedBackend != want {
		t.Errorf("the lock now has PyTorch for %s; bring torchBuilds up to date", want)
	}
}

func TestOnlyItsOwnOlderBuildsCountAsInstalledByRltool(t *testing.T) {
	for version, want := range map[string]bool{
		LockedVersion("torch") + "+cpu": true, "2.11.0+cu126": true, "2.11.0+cpu": false, "2.10.0+cu126": false,
	} {
		if got := Installs("torch", version); got != want {
			t.Errorf("%s: got %v", version, got)
		}
	}
}
