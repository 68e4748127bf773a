package session

import (
	"fmt"
	"hash/fnv"
	"sync"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/rollout"
)

const (
	// A share says something once it is of this many episodes, and is worth a warning above manyEpisodes.
	leastWatched = 8
	manyEpisodes = 0.25
)

// A watch looks at episodes, and warns once of each way in which their rewards may mislead.
type watch struct {
	mu sync.Mutex
	// openings has a hash of each problem's first observation, by a hash of the problem.
	openings                       map[uint64]uint64
	episodes, outOfTurns, unjudged int
	warned                         map[string]bool
}

// Watch is to be shown each group that has run. It is safe for concurrent use.
func (s *Session) Watch(group rollout.Group) {
	w := s.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, episode := range group.Episodes {
		if episode.Stop == rollout.StopFailed {
			continue
		}
		for topic, text := range w.add(&s.Options, group, episode) {
			if !w.warned[topic] {
				w.warned[topic] = true
				s.Show.Printf("Warning: %s", text)
			}
		}
	}
}

func newWatch() *watch { return &watch{openings: map[uint64]uint64{}, warned: map[string]bool{}} }

// add counts an episode, and returns the warnings that it gives rise to, by their topics.
func (w *watch) add(o *config.Options, group rollout.Group, episode rollout.Episode) map[string]string {
	warnings := map[string]string{}
	w.episodes++
	if episode.Stop == rollout.StopToolCall {
		w.outOfTurns++
		if config.IsProgram(o.Agent) && episode.OwnReward == nil {
			warnings["unpaid"] = fmt.Sprintf("an episode of problem %s has run out of turns, and so has no answer "+
				"and no reward from the program. If the task takes more than %d replies, raise --max-turns.",
				display.Line(group.Problem.ID), o.MaxTurns)
		}
	}
	if w.areMany(w.outOfTurns) {
		warnings["turns"] = fmt.Sprintf("%d of %d episodes have run out of turns, and keep only what they had earned "+
			"by then. If the task takes more than %d replies, raise --max-turns.", w.outOfTurns, w.episodes, o.MaxTurns)
	}
	world := episode.World
	if world == nil {
		return warnings
	}
	if world.Unjudged != "" {
		w.unjudged++
		if w.areMany(w.unjudged) {
			warnings["unjudged"] = fmt.Sprintf("the environment could not judge %d of %d episodes, so each is paid as "+
				"the worst of its group. One error: %.300s", w.unjudged, w.episodes, display.Line(world.Unjudged))
		}
	}
	p := group.Problem
	problem, opening := hashOf(p.ID, p.Question, p.Columns), hashOf(world.Opening)
	if earlier, seen := w.openings[problem]; seen && earlier != opening {
		warnings["openings"] = fmt.Sprintf("the episodes of problem %s began with different observations, "+
			"so their rewards differ by luck too, and scores before and after training are of different worlds. "+
			"Have the environment's reset make all its choices from the seed.", display.Line(p.ID))
	}
	w.openings[problem] = opening
	return warnings
}

func (w *watch) areMany(count int) bool {
	return w.episodes >= leastWatched && float64(count) > manyEpisodes*float64(w.episodes)
}

func hashOf(values ...any) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, values...)
	return hash.Sum64()
}
