package run

import (
	"errors"
	"os"
	"slices"
	"time"
)

// PartialFile has the episodes of a held-out or validation score that is under way, or was interrupted.
const PartialFile = "scoring.jsonl"

// A PartialScore keeps each episode of a score as it ends, so that a resumed run need not run it again.
type PartialScore struct {
	// Earlier has the episodes that an interrupted score has left, by their problems' places.
	Earlier map[int]Group
	// Spent is how long those took.
	Spent time.Duration

	opened         time.Time
	path, identity string
	lines          *Lines
}

type partialLine struct {
	Identity string `json:"identity"`
	// Spent is how long the score had taken by then.
	Spent  time.Duration `json:"spent"`
	Record Record        `json:"record"`
}

// OpenPartialScore goes on from the stored episodes that have this identity, and drops any others.
// The identity must cover the weights, the problems and all that scores them.
func (d Dir) OpenPartialScore(identity string) (p *PartialScore, err error) {
	p = &PartialScore{Earlier: map[int]Group{}, opened: time.Now(), path: d.Path(PartialFile), identity: identity}
	stored, _ := ReadLines[partialLine](p.path) // what is absent or damaged is only run again
	stored = slices.DeleteFunc(stored, func(line partialLine) bool { return line.Identity != identity })
	for _, line := range stored {
		p.Earlier[line.Record.Group] = Group{line.Record}
		p.Spent = line.Spent
	}
	if err := WriteLines(p.path, stored); err != nil { // which also drops a torn last line
		return nil, err
	}
	p.lines, err = OpenLines(p.path)
	return p, err
}

// PartialRecords returns the episodes that an interrupted score has left, whatever their identity.
func (d Dir) PartialRecords() (records []Record) {
	stored, _ := ReadLines[partialLine](d.Path(PartialFile)) // as above
	for _, line := range stored {
		records = append(records, line.Record)
	}
	return records
}

// Took is how long the score has taken, with the time before any interruption.
func (p *PartialScore) Took() time.Duration { return p.Spent + time.Since(p.opened) }

// Add stores an episode.
func (p *PartialScore) Add(record Record) error {
	return p.lines.Add(partialLine{p.identity, p.Took(), record})
}

// Close removes the file of a score that is whole.
func (p *PartialScore) Close(whole bool) error {
	err := p.lines.Close()
	if whole {
		err = errors.Join(err, os.Remove(p.path))
	}
	return err
}
