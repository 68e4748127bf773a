// Package examples holds the tasks that "rltool new" copies, so that they are the very ones that the manual measures.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed own-reward/run.yaml own-reward/questions.csv own-reward/rewards.py
//go:embed classification/run.yaml classification/messages.csv
//go:embed extraction/run.yaml extraction/people.jsonl
//go:embed shop/run.yaml shop/shop.py
var files embed.FS

// A Starter is a small task that trains as it stands.
type Starter struct {
	Kind, About string
	// Edit says where to begin in making it one's own.
	Edit   string
	folder string
}

// Starters has the default first.
var Starters = []Starter{
	{
		Kind:   "classification",
		About:  "messages, each with its label",
		Edit:   "put your rows in messages.csv, and name your labels under system in run.yaml",
		folder: "classification",
	},
	{
		Kind:   "extraction",
		About:  "texts, each with the JSON object to make of it",
		Edit:   "put your rows in people.jsonl, and show your fields under system in run.yaml",
		folder: "extraction",
	},
	{
		Kind:   "reward",
		About:  "questions with no right answers, and a Python function that scores a reply",
		Edit:   "put your prompts in questions.csv, and your scoring in rewards.py",
		folder: "own-reward",
	},
	{
		Kind:   "environment",
		About:  "a Python class with state and tools, in which the model acts",
		Edit:   "change reset, the tools and get_reward in shop.py",
		folder: "shop",
	},
}

// Files returns the task's data, code and config.
func (s Starter) Files() fs.FS {
	folder, _ := fs.Sub(files, s.folder) // the name is valid
	return folder
}
