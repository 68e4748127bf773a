package sweep

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/commandlog"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
)

// A setting's folder has its options as a config file, and beside that the ones that a resumed run takes.
const (
	configFile = "train.yaml"
	resumeFile = ".resume.yaml"
)

// An interrupted run has this long to record how far it came. After that it is killed, which it survives too.
const timeToStop = 20 * time.Second

// asConfig writes options as a config file has them.
func asConfig(options run.Values) []byte {
	keys := map[string]any{}
	for name, text := range options {
		keys[name] = text
		var section yaml.Node
		if config.Find(name).IsSection() && yaml.Unmarshal([]byte(text), &section) == nil && section.Content != nil {
			keys[name] = section.Content[0]
		}
	}
	content, _ := yaml.Marshal(keys) // it holds only text, and what was read as YAML
	return content
}

// A trial is one run of a sweep: a setting under a seed.
type trial struct {
	setting run.Setting
	seed    uint64
	dir     run.Dir
	// name says which it is, for people.
	name string
}

// trials returns all runs, a seed at a time, so that a sweep that stops early has tried every setting.
func trials(dir run.Dir, plan run.Sweep) (all []trial) {
	for i := range plan.Seeds {
		seed := plan.FirstSeed + uint64(i)
		for _, setting := range plan.Settings {
			name := fmt.Sprintf("Run %d of %d (%s, seed %d)",
				len(all)+1, plan.Seeds*len(plan.Settings), label(setting.Values), seed)
			all = append(all, trial{setting, seed, dir.SeedRun(setting, seed), name})
		}
	}
	return all
}

func (s *sweep) unfinished() (left []trial) {
	for _, t := range trials(s.dir, s.Sweep) {
		if _, finished := t.dir.Finished(); !finished {
			left = append(left, t)
		}
	}
	return left
}

// train makes the unfinished runs. One that fails is recorded, and is no error of the sweep.
func (s *sweep) train(ctx context.Context) error {
	left := s.unfinished()
	cards := s.cards(ctx)
	s.showPlan(len(left), len(cards))
	queue := make(chan trial, len(left))
	for _, t := range left {
		queue <- t
	}
	close(queue)
	environment := append(os.Environ(), session.SweepVariable+"="+rand.Text())
	lanes, ctx := errgroup.WithContext(ctx)
	for _, card := range cards {
		lanes.Go(func() error {
			for t := range queue {
				if err := s.try(ctx, t, environment, card); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return lanes.Wait()
}

// cards returns a GPU for each run at a time. It is one empty name where runs go in turn, on whatever train chooses.
func (s *sweep) cards(ctx context.Context) []string {
	needsMoreThanACard := func(setting run.Setting) bool {
		o := s.Options(setting)
		onCard := slices.Contains([]string{"", "auto", "cuda"}, o["device"])
		ownServer := o["server"] == "" || o["server"] == config.Builtin || fleet.IsEngine(o["server"])
		return !onCard || !ownServer || o["learner"] != "" || cmp.Or(o["nproc"], "1") != "1"
	}
	if !slices.ContainsFunc(s.Settings, needsMoreThanACard) {
		if cards := python.Cards(ctx); len(cards) > 1 {
			return cards
		}
	}
	return []string{""}
}

func (s *sweep) showPlan(left, cards int) {
	total := s.Seeds * len(s.Settings)
	plan := fmt.Sprintf("Sweeping %s by %s in %s", counted(len(s.Settings), "setting"), counted(s.Seeds, "seed"), s.dir)
	if cards > 1 {
		plan += fmt.Sprintf(", side by side on %d GPUs", cards)
	}
	if left < total {
		plan += fmt.Sprintf("; %d of the %d runs are finished", total-left, total)
	}
	s.Show.Printf("%s", plan)
}

// try takes one run to its end, or records why it failed.
func (s *sweep) try(ctx context.Context, t trial, environment []string, card string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := os.Remove(t.dir.ErrorLog()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	start := time.Now()
	cmd, err := s.command(t)
	if err == nil {
		cmd.Env = slices.Clip(environment)
		place := ""
		if card != "" {
			cmd.Env = append(cmd.Env, python.CardsVariable+"="+card)
			place = " on GPU " + card
		}
		s.Show.Printf("%s starts%s; its log is %s", t.name, place, t.dir.OutputLog())
		err = s.execute(ctx, t, cmd, card == "")
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		s.Show.Printf("%s failed, and the sweep goes on: %s", t.name, firstLine(err.Error()))
		return run.WriteFile(t.dir.ErrorLog(), []byte(err.Error()+"\n"))
	}
	s.Show.Printf("%s is done, in %s", t.name, display.Duration(time.Since(start)))
	return nil
}

// command returns the rltool train that starts or resumes a run.
func (s *sweep) command(t trial) (*exec.Cmd, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	begun, err := hasBegun(t.dir)
	if err != nil {
		return nil, err
	}
	folder := run.Dir(s.dir.Path(t.setting.Folder))
	args := []string{"train", "--config=" + folder.Path(resumeFile), "--resume=" + string(t.dir)}
	if !begun {
		// What was left to the device is not yet settled in such a folder, so it is not resumed.
		if err := os.RemoveAll(string(t.dir)); err != nil {
			return nil, err
		}
		args = []string{
			"train", "--config=" + folder.Path(configFile), "--out=" + string(t.dir), fmt.Sprint("--seed=", t.seed),
		}
	}
	if s.TrustRun && (begun || s.Options(t.setting)["init"] != "") {
		args = append(args, "--trust-run")
	}
	return exec.Command(program, args...), nil
}

// hasBegun reports whether a run has stored an episode or a step. It fails if another process holds the run.
func hasBegun(dir run.Dir) (bool, error) {
	if !dir.Has(".") {
		return false, nil
	}
	unlock, err := dir.Lock() // which waits a moment for the run of a sweep that has just been killed
	if err != nil {
		return false, err
	}
	defer unlock()
	return dir.Has(run.EpisodesDir) || dir.Has(run.MetricsFile) || dir.Has(run.PartialFile), nil
}

// execute runs train in a process that does not outlive this one. What it prints goes to its log, since that has
// held-out scores. If it runs alone, its steps are counted for the user.
func (s *sweep) execute(ctx context.Context, t trial, cmd *exec.Cmd, alone bool) error {
	file, err := os.OpenFile(t.dir.OutputLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	log := &commandlog.Log{OnProgress: func(line string) {
		isNote := strings.HasPrefix(line, "Note: ") || strings.HasPrefix(line, "Warning: ")
		switch {
		case !isNote || t.dir.HasEpisodes(run.After): // later ones may tell of that score
		case alone:
			s.notes.once(line)
		default:
			s.notes.onceFrom(t.name+": ", line)
		}
	}}
	process, err := python.StartServer("rltool train", cmd, io.MultiWriter(log, file))
	if err != nil {
		return err
	}
	defer process.Stop()
	if alone {
		s.countSteps(ctx, t, process.Exited())
	}
	select {
	case <-process.Exited():
	case <-ctx.Done():
		interrupt(cmd, process.Exited())
		return context.Cause(ctx)
	}
	if !cmd.ProcessState.Success() {
		return errors.New(cmp.Or(log.Failure(), fmt.Sprintf("rltool train ended (%v)", cmd.ProcessState)))
	}
	return nil
}

// countSteps shows how far a run has come, until it ends or the context does.
func (s *sweep) countSteps(ctx context.Context, t trial, exited <-chan struct{}) {
	count := s.Show.Counter("Steps")
	defer s.Show.Clear()
	for {
		select {
		case <-exited:
			return
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		state, _ := t.dir.State() // a run that cannot be read yet has no steps to show
		description, _ := t.dir.Description()
		if o := description.Options; o.Steps > 0 {
			count(state.Step, o.SFTSteps+o.Steps)
		}
	}
}

func interrupt(cmd *exec.Cmd, exited <-chan struct{}) {
	if cmd.Process.Signal(os.Interrupt) != nil { // Windows has no such signal
		return
	}
	select {
	case <-exited:
	case <-time.After(timeToStop):
	}
}

// notes passes on what train has to say. Most of it is the same for every run, and is shown once.
type notes struct {
	show *display.Display
	said sync.Map
}

func (n *notes) once(line string) { n.onceFrom("", line) }

func (n *notes) onceFrom(speaker, line string) {
	if _, said := n.said.LoadOrStore(line, true); !said {
		n.show.Printf("%s%s", speaker, line)
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimRight(strings.TrimSuffix(line, "; its last log lines:"), ".:")
}

// counted returns such as "1 seed" or "3 seeds".
func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
