package run

import (
	"errors"
	"os"
	"slices"
)

// PartialFile has the episodes of a held-out or validation score that is under way, or was interrupted.
const PartialFile = "scoring.jsonl"

// A PartialScore keeps each episode of a score as it ends, so that a resumed run need not run it again.
type PartialScore struct {
	// Earlier has the episodes that an interrupted score has left, by their problems' places.
	Earlier map[int]Group

	path, identity string
	lines          *Lines
}

type partialLine struct {
	Identity string `json:"identity"`
	Record   Record `json:"record"`
}

// OpenPartialScore goes on from the stored episodes that have this identity, and drops any others.
// The identity must cover the weights, the problems and all that scores them.
func (d Dir) OpenPartialScore(identity string) (p *PartialScore, err error) {
	p = &PartialScore{Earlier: map[int]Group{}, path: d.Path(PartialFile), identity: identity}
	stored, _ := ReadLines[partialLine](p.path) // what is absent or damaged is only run again
	stored = slices.DeleteFunc(stored, func(line partialLine) bool { return line.Identity != identity })
	for _, line := range stored {
		p.Earlier[line.Record.Group] = Group{line.Record}
	}
	if err := WriteLines(p.path, stored); err != nil { // which also drops a torn last line
		return nil, err
	}
	p.lines, err = OpenLines(p.path)
	return p, err
}

// Add stores an episode, unless it has failed and so deserves another try.
func (p *PartialScore) Add(record Record) error {
	if record.Score == nil {
		return nil
	}
	return p.lines.Add(partialLine{p.identity, record})
}

// Close removes the file of a score that is whole.
func (p *PartialScore) Close(whole bool) error {
	err := p.lines.Close()
	if whole {
		err = errors.Join(err, os.Remove(p.path))
	}
	return err
}
