package run

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
)

// A sweep's folder holds SweepFile and a folder for each setting, which holds a run for each seed.
const (
	SweepFile = "sweep.json"
	// SweepRoot is the folder of the sweeps that --out does not name.
	SweepRoot = "sweeps"
)

// Bounds on a sweep, which catch a mistyped number before it fills the disk.
const (
	MostSettings = 1000
	MostSeeds    = 100
)

// Values are options of train by their names, each as the text that its flag takes.
type Values map[string]string

// NotInValues names the options that a sweep gives each run itself. A stored sweep cannot consent for its user.
var NotInValues = []string{"seed", "out", "trust-run"}

// A Sweep is sweep.json: which runs to make. How far each has come is in its own folder.
type Sweep struct {
	Format int `json:"format"`
	// Project is the folder that was current when it began, to which its paths are relative.
	Project string `json:"project"`
	// Shared are the options that the user gave for all settings.
	Shared   Values    `json:"shared"`
	Settings []Setting `json:"settings"`
	// Each setting has so many runs, whose seeds count up from FirstSeed.
	Seeds     int    `json:"seeds"`
	FirstSeed uint64 `json:"first_seed"`
	// Signature shows that this user chose the options, on this machine.
	Signature string `json:"signature,omitempty"`
}

// A Setting is one value for each of the options that a sweep varies.
type Setting struct {
	Folder string `json:"folder"`
	Values Values `json:"values"`
	// DataSHA256 is a digest of its data, by which a change is seen when the sweep goes on.
	DataSHA256 string `json:"data_sha256"`
}

// Options returns all that are given for a setting.
func (s Sweep) Options(setting Setting) Values {
	all := Values{}
	maps.Copy(all, s.Shared)
	maps.Copy(all, setting.Values)
	return all
}

// SeedRun returns the folder of a setting's run, in a sweep's folder.
func (d Dir) SeedRun(setting Setting, seed uint64) Dir {
	return Dir(d.Path(setting.Folder, fmt.Sprint("seed-", seed)))
}

// FindSweep returns the folder of a sweep, by its path or by its name under sweeps/.
func FindSweep(name string) (Dir, bool) {
	for _, dir := range []Dir{Dir(name), Dir(filepath.Join(SweepRoot, name))} {
		if info, err := os.Stat(dir.Path(SweepFile)); err == nil && info.Mode().IsRegular() {
			return dir, true
		}
	}
	return "", false
}

// Sweep reads sweep.json. The folder may come from anybody, so it may name only options, and folders within itself.
func (d Dir) Sweep() (s Sweep, err error) {
	if err := cmp.Or(d.ReadJSON(SweepFile, &s), d.CheckFormat(s.Format)); err != nil {
		return Sweep{}, usage.Errorf("%w", err)
	}
	if fault := s.fault(); fault != "" {
		return Sweep{}, usage.Errorf("%s %s, so it is not used; restore it, or start a new sweep",
			d.Path(SweepFile), fault)
	}
	return s, nil
}

var settingFolder = regexp.MustCompile(`^\d[\w.-]*$`)

func (s Sweep) fault() string {
	if s.Seeds < 1 || s.Seeds > MostSeeds || len(s.Settings) < 1 || len(s.Settings) > MostSettings {
		return fmt.Sprintf("has %d settings and %d seeds", len(s.Settings), s.Seeds)
	}
	taken := map[string]bool{}
	for _, setting := range s.Settings {
		if !settingFolder.MatchString(setting.Folder) || taken[setting.Folder] {
			return fmt.Sprintf("names %q as a setting's folder", setting.Folder)
		}
		taken[setting.Folder] = true
		for name := range s.Options(setting) {
			if config.Find(name).Name == "" || slices.Contains(NotInValues, name) {
				return fmt.Sprintf("sets %q, which is no option of a setting", name)
			}
		}
	}
	return ""
}

// The files beside a sweep's run are named as logs, so that no digest of the project's folder counts them.

// OutputLog returns the path of all that train has printed for a sweep's run.
func (d Dir) OutputLog() string { return string(d) + ".log" }

// ErrorLog returns the path of the error with which a sweep's run last ended. It exists only after a failure.
func (d Dir) ErrorLog() string { return string(d) + ".error.log" }

// RunsWithin returns the runs that are directly in a folder, as those of a setting are.
func (d Dir) RunsWithin() (dirs []Dir) {
	for _, name := range d.matching("*/" + InfoFile) {
		dirs = append(dirs, Dir(d.Path(filepath.Dir(name))))
	}
	return dirs
}

// IsSweep reports whether the folder is a sweep's.
func (d Dir) IsSweep() bool {
	_, err := os.Stat(d.Path(SweepFile))
	return err == nil
}

// SweptRuns returns the runs that a sweep has begun.
func (d Dir) SweptRuns() (dirs []Dir) {
	paths, _ := fs.Glob(os.DirFS(string(d)), "*/seed-*/"+InfoFile) // the pattern is valid
	for _, path := range paths {
		dirs = append(dirs, Dir(d.Path(filepath.Dir(path))))
	}
	return dirs
}
