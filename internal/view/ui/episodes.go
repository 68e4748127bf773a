package ui

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/run"
)

// An episode is a stored one, less what the page does not show.
type episode struct {
	run.Record
	// Taught is the episode's mean advantage from a teacher, in place of the logprobs that give it.
	Taught *float64 `json:"taught,omitempty"`
	// Graded is the output cut at the answer's span, which is in bytes.
	Graded []string `json:"graded,omitempty"`
}

func (f folder) episodes(name string) ([]episode, error) {
	content, err := f.ReadFile(episodesPath(name))
	if err != nil {
		return nil, err
	}
	episodes, err := run.ParseLines[episode](content)
	for i := range episodes {
		e := &episodes[i]
		from := e.Span[0]
		to := e.Span[1]
		if 0 <= from && from < to && to <= len(e.Output) {
			e.Graded = []string{e.Output[:from], e.Output[from:to], e.Output[to:]}
		}
		if advantages := grpo.TaughtTokens(e.Episode, e.TeacherLogprobs); advantages != nil {
			e.Taught = new(stat.Mean(advantages, nil))
		}
		e.TeacherLogprobs = nil
		e.Problem.Columns = nil
		e.Problem.Work = nil
		e.Problem.Solution = ""
		for j := range e.Turns {
			turn := &e.Turns[j]
			turn.PromptIDs = nil
			turn.SampledIDs = nil
			turn.Logprobs = nil
		}
	}
	return episodes, err
}

func episodesPath(name string) string { return path.Join(run.EpisodesDir, name+".jsonl") }

// episodeFiles returns the time at which each file of episodes was written, by its name.
func (f folder) episodeFiles() map[string]int64 {
	files := map[string]int64{}
	entries, _ := fs.ReadDir(f.FS(), run.EpisodesDir) // a run that is starting has none
	for _, entry := range entries {
		name, isEpisodes := strings.CutSuffix(entry.Name(), ".jsonl")
		if info, err := entry.Info(); isEpisodes && err == nil {
			files[name] = info.ModTime().UnixMicro()
		}
	}
	return files
}

// JSON writes these characters as they are, so a run of them can be found without decoding.
var unescaped = regexp.MustCompile(`[a-z0-9 _.,:;=+*()-]+`)

// filesThatMayHold leaves out the files of episodes that cannot hold a text, in any case. The page searches the rest.
func (f folder) filesThatMayHold(text string) ([]string, error) {
	pieces := unescaped.FindAll([]byte(strings.ToLower(text)), -1)
	names := []string{}
	for _, name := range slices.Sorted(maps.Keys(f.episodeFiles())) {
		content, err := f.read(episodesPath(name))
		if err != nil {
			return nil, err
		}
		content = bytes.ToLower(content)
		if !slices.ContainsFunc(pieces, func(piece []byte) bool { return !bytes.Contains(content, piece) }) {
			names = append(names, name)
		}
	}
	return names, nil
}
