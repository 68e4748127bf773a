// Package sweep trains each of several settings under several seeds, and says which differences are more than chance.
//
// space.go turns what is varied into settings, check.go tries them all before the first run, and runs.go has each run
// made by an rltool train of its own. sets.go reads the scores of a set of runs, for report.go and for compare.go.
package sweep

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// A Host is what a sweep needs of the command line.
type Host struct {
	// Parse takes options as train takes those of a config file, and returns a session that has opened nothing.
	Parse func(options run.Values, progress io.Writer) (*session.Session, error)
	Show  *display.Display
	// TrustRun is the user's consent to what somebody else's sweep or run names.
	TrustRun bool
}

// A sweep is one that is under way.
type sweep struct {
	Host
	run.Sweep
	dir run.Dir
	// stored is true if the folder held it already, and foreign if nothing shows that this user chose its options.
	stored, foreign bool
	// given names the options that the user has set this time.
	given config.Given
	notes notes
}

// Start makes the runs of a plan, in the folder out or else in a new one. If out holds the same plan, that goes on.
func Start(ctx context.Context, host Host, plan run.Sweep, out string) (Report, error) {
	if err := checkSeeds(plan.Seeds); err != nil {
		return Report{}, err
	}
	plan.Format = run.Format
	plan.Project, _ = os.Getwd()
	s := &sweep{Host: host, Sweep: plan, dir: run.Dir(cmp.Or(out, run.NewName(run.SweepRoot, "sweep")))}
	if !s.dir.Has(run.SweepFile) {
		if err := run.CheckFree(string(s.dir)); err != nil {
			return Report{}, err
		}
		return s.complete(ctx)
	}
	stored, err := s.dir.Sweep()
	if err != nil {
		return Report{}, err
	}
	if !samePlan(stored, plan) || plan.Seeds < stored.Seeds {
		return Report{}, usage.Errorf("--out %s holds a sweep with other options, and nothing is overwritten; "+
			"name a new folder, or continue that one with: rltool sweep --resume %[1]s", s.dir)
	}
	s.Settings = stored.Settings // with the digests of their data
	s.stored = true
	return s.complete(ctx)
}

// Resume continues a sweep. It takes the changes that a resumed run may have, and a higher number of seeds, or nil.
func Resume(ctx context.Context, host Host, name string, changes run.Values, seeds *int) (Report, error) {
	dir, found := run.FindSweep(name)
	if !found {
		return Report{}, usage.Errorf("no sweep at %q; name the folder that holds its %s", name, run.SweepFile)
	}
	stored, err := dir.Sweep()
	if err != nil {
		return Report{}, err
	}
	s := &sweep{Host: host, Sweep: stored, dir: dir, stored: true}
	s.foreign = !secret.Signed(signedPart(stored), stored.Signature)
	s.given = func(name string) bool { _, given := changes[name]; return given }
	s.Seeds = *cmp.Or(seeds, &stored.Seeds)
	if s.Seeds < stored.Seeds {
		return Report{}, usage.Errorf("--seeds %d is fewer than the %d that the sweep has", s.Seeds, stored.Seeds)
	}
	if err := cmp.Or(checkSeeds(s.Seeds), s.overlay(changes)); err != nil {
		return Report{}, err
	}
	return s.complete(ctx)
}

func checkSeeds(seeds int) error {
	if seeds < 1 || seeds > run.MostSeeds {
		return usage.Errorf("--seeds %d is out of range; it is how many runs each setting gets, from 1 to %d",
			seeds, run.MostSeeds)
	}
	return nil
}

func isResumable(name string) bool { return config.Find(name).Has(config.Resumable) }

// only returns the options that may change when a run is resumed, or else those that may not.
func only(values run.Values, resumable bool) run.Values {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(name, _ string) bool { return isResumable(name) != resumable })
	return values
}

func samePlan(a, b run.Sweep) bool {
	sameSetting := func(a, b run.Setting) bool { return a.Folder == b.Folder && maps.Equal(a.Values, b.Values) }
	return a.FirstSeed == b.FirstSeed && slices.EqualFunc(a.Settings, b.Settings, sameSetting) &&
		maps.Equal(only(a.Shared, false), only(b.Shared, false))
}

// overlay sets what the user gives on resuming over the stored options.
func (s *sweep) overlay(changes run.Values) error {
	var refused []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		_, varied := s.Settings[0].Values[name]
		stored, had := s.Shared[name]
		repeated := had && stored == changes[name]
		if varied || !repeated && !isResumable(name) {
			refused = append(refused, name)
		}
	}
	if refused != nil {
		return usage.Errorf("--%s would alter the sweep, so it cannot change on --resume; "+
			"leave it out, or start a new sweep", strings.Join(refused, ", --"))
	}
	// A key was named for one server, and does not follow the sweep to another.
	for server, key := range map[string]string{"server": "key-env", "judge-server": "judge-key-env"} {
		if s.given(server) && changes[server] != s.Shared[server] {
			delete(s.Shared, key)
		}
	}
	s.Shared = s.Options(run.Setting{Values: changes})
	return nil
}

func signedPart(s run.Sweep) any { return []any{s.Project, s.Shared, s.Settings} }

// complete makes the runs that the sweep lacks, and reports on all.
func (s *sweep) complete(ctx context.Context) (Report, error) {
	s.notes.show = s.Show
	if s.stored && s.unfinished() == nil {
		s.Show.Printf("%s is finished, so nothing is run; a higher --seeds would extend it.", s.dir)
		return ReadReport(s.dir)
	}
	if link := s.dir.LinkOut(); link != "" && !s.TrustRun {
		return Report{}, usage.Errorf("%s links to somewhere outside the sweep, where runs would write and delete; "+
			"if you made that link, add --trust-run", link)
	}
	if err := s.check(ctx); err != nil {
		return Report{}, err
	}
	unlock, err := s.claim()
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	if err := s.save(); err != nil {
		return Report{}, err
	}
	if err := s.train(ctx); err != nil {
		s.Show.Printf("What has been done is saved. Continue with: rltool sweep --resume %s", s.dir)
		return Report{}, err
	}
	return ReadReport(s.dir)
}

// claim makes the folder if need be, and locks it.
func (s *sweep) claim() (unlock func(), err error) {
	if s.stored {
		return s.dir.Lock()
	}
	if _, err := run.Create(string(s.dir)); err != nil {
		return nil, err
	}
	if unlock, err = s.dir.Lock(); err != nil {
		return nil, err
	}
	if err := run.CheckFree(string(s.dir)); err != nil { // another process may have come and gone
		unlock()
		return nil, err
	}
	return unlock, nil
}

// save writes sweep.json, and from it the settings' config files, so that train reads none that came with the folder.
func (s *sweep) save() error {
	s.Signature = secret.Sign(signedPart(s.Sweep))
	if err := s.dir.WriteJSON(run.SweepFile, s.Sweep); err != nil {
		return err
	}
	for _, setting := range s.Settings {
		options := s.optionsOf(setting)
		for name, values := range map[string]run.Values{configFile: options, resumeFile: only(options, true)} {
			if err := run.WriteFile(s.dir.Path(setting.Folder, name), asConfig(values)); err != nil {
				return err
			}
		}
	}
	return nil
}

// optionsOf returns all that a setting's runs are given, but for their seeds and folders.
func (s *sweep) optionsOf(setting run.Setting) run.Values {
	options := s.Options(setting)
	if s.chooses() {
		options["validate-last"] = "true"
	}
	return options
}

func (s *sweep) chooses() bool { return len(s.Settings) > 1 }
