package python

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

// A torchBuild is one of PyTorch's builds for CUDA. The zero torchBuild stands for a machine without a GPU.
type torchBuild struct {
	// backend names the build in PyTorch's index, and ends its version.
	backend, release string
	// It needs this driver or a later one, and has code for these compute capabilities.
	leastDriver, leastCapability, mostCapability int
}

const (
	// lockedBackend is the build that PyPI has for Linux, whose CUDA libraries the lock holds.
	lockedBackend = "cu132"
	// The locked release has no build for CUDA 12. This is the last one that has both of those below.
	cuda12Release = "2.11.0"
)

// torchBuilds are in order of preference. uv's --torch-backend=auto cannot stand in for this table: it keeps to the
// release that it is given, and takes the CPU's build if no other suits the driver.
var torchBuilds = []torchBuild{
	{
		backend:         lockedBackend,
		release:         LockedVersion("torch"),
		leastDriver:     580,
		leastCapability: 75,
		mostCapability:  math.MaxInt,
	},
	{
		backend:         "cu128",
		release:         cuda12Release,
		leastDriver:     570,
		leastCapability: 75,
		mostCapability:  math.MaxInt,
	},
	{
		backend:         "cu126",
		release:         cuda12Release,
		leastDriver:     525,
		leastCapability: 50,
		mostCapability:  90,
	},
}

func buildFor(c card) (torchBuild, error) {
	for _, build := range torchBuilds {
		hasCode := c.capability == 0 || build.leastCapability <= c.capability && c.capability <= build.mostCapability
		if hasCode && c.driver >= build.leastDriver {
			return build, nil
		}
	}
	oldest := torchBuilds[len(torchBuilds)-1]
	if c.capability != 0 && c.capability < oldest.leastCapability {
		capability := float64(c.capability) / 10
		return torchBuild{}, fmt.Errorf("its compute capability, %.1f, is too old for PyTorch", capability)
	}
	advised := torchBuilds[0].leastDriver
	return torchBuild{}, fmt.Errorf("its driver, %d, is too old; install %d or later", c.driver, advised)
}

// version is what the installed library reports, such as 2.11.0+cu126.
func (b torchBuild) version() string { return b.release + "+" + b.backend }

// isOnPyPI is true if the lock installs this build as it stands. PyPI's build for Windows is for the CPU.
func (b torchBuild) isOnPyPI(system string) bool {
	return b.backend == lockedBackend && system == "linux"
}

// torchIndex returns the package index that holds a backend's builds.
func torchIndex(backend string) string {
	root := cmp.Or(os.Getenv("RLTOOL_TORCH_INDEX"), "https://download.pytorch.org/whl")
	return strings.TrimRight(root, "/") + "/" + backend
}

// Installs reports whether rltool itself installs this version of a library, on some machine.
func Installs(library, version string) bool {
	release, _, _ := strings.Cut(version, "+") // as in 2.16.0+cpu
	if release == LockedVersion(library) {
		return true
	}
	hasVersion := func(b torchBuild) bool { return b.version() == version }
	return library == "torch" && slices.ContainsFunc(torchBuilds, hasVersion)
}
