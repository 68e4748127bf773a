package run

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/config"
)

// A Description is run.json. What follows the examples is empty until the model has loaded.
type Description struct {
	Format  int            `json:"format"`
	Started string         `json:"started"`
	Options config.Options `json:"options"`
	// Open says which of them the device may yet change. None may, once the model has loaded.
	Open config.Open `json:"open,omitzero"`
	// Signature shows that this user named the options' programs and servers, on this machine.
	Signature string `json:"signature,omitempty"`
	// Folder is where the run was, and Project the current folder then. By them its files are found after a move.
	Folder  string `json:"folder"`
	Project string `json:"project"`
	// Data is the source's name as it was given, where the options have its whole path.
	Data           string `json:"data"`
	DataSHA256     string `json:"data_sha256"`
	EvalDataSHA256 string `json:"eval_data_sha256,omitempty"`
	// DataNotices say how the data was found and read, which opening it by its name may not show again.
	DataNotices   []string `json:"data_notices,omitempty"`
	TrainProblems int      `json:"train_problems"`
	// DataSystem and DataTools are the system prompt and the JSON list of tools that all training rows share, if any.
	DataSystem string `json:"data_system,omitempty"`
	DataTools  string `json:"data_tools,omitempty"`
	// AgentTools is the JSON list of the agent's tools, and Examples are those of --shots.
	AgentTools string            `json:"agent_tools,omitempty"`
	Examples   []dataset.Problem `json:"examples,omitempty"`

	ModelRevision string `json:"model_revision"`
	Device        string `json:"device"`
	Precision     string `json:"precision"`
	// Engine is the server that rltool started to sample, if any.
	Engine    string            `json:"engine,omitempty"`
	Libraries map[string]string `json:"libraries"`
	// Setup is what the held-out scores were taken with, and Changes says when that has changed.
	Setup   Setup    `json:"setup_sha256,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Scoring is what the held-out scores go by.
	Scoring Scoring `json:"scoring,omitzero"`
}

// UnmarshalJSON gives an option that the run's release did not have its default.
func (d *Description) UnmarshalJSON(text []byte) error {
	type fields Description // without this method
	d.Options = config.Defaults()
	d.Options.ReadingRules = dataset.FirstRules
	return json.Unmarshal(text, (*fields)(d))
}

// Description reads run.json as it was written.
func (d Dir) Description() (description Description, err error) {
	err = d.ReadJSON(InfoFile, &description)
	return description, err
}

// A Setup has a digest of each thing that shapes an episode or its score, by a name for people.
// Stored episodes are used again only under the same one.
type Setup map[string]string

// Self is the name in a Setup of the running program.
// One that uses the library has its own rewards and agents in there too.
const Self = "rltool"

// Differences names what differs from another setup.
func (s Setup) Differences(other Setup) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != other[name] {
			names = append(names, name)
		}
	}
	return names
}

// A Change is a difference in the setup, which was found after a step.
type Change struct {
	Step    int      `json:"step"`
	Changed []string `json:"changed"`
}

func (c Change) String() string {
	return fmt.Sprintf("after step %d there was a change of %s; "+
		"the scores before and after training were both taken with the new one", c.Step, strings.Join(c.Changed, ", "))
}
