package config

import "math"

const (
	dataHelp = "gsm8k, wordmath, a file, a folder, hf:owner/name, bfcl:DIR, bfcl-prompt:DIR, gaia:DIR or safety " +
		"(default gsm8k)"
	examplesHelp = "the source of the examples of --shots (default: the run's, else gsm8k)"
	splitHelp    = "train, validation or test, where --data has splits"
)

var dataOptions = []Option{
	{
		Name:     "data",
		Help:     dataHelp,
		Commands: and(dataReaders, "ask", "serve"),
		Variants: map[string]Variant{
			"eval":  {Help: dataHelp + "; repeat it for a table"},
			"ask":   {Help: examplesHelp},
			"serve": {Help: examplesHelp},
		},
		Roles: InheritedWithData | Path | ForAgent,
	},
	{
		Name:     "split",
		Help:     splitHelp + " (default train)",
		Commands: dataReaders,
		Variants: map[string]Variant{"eval": {Help: splitHelp + " (default test)"}},
		Roles:    InheritedWithData | Public,
	},
	{
		Name:     "limit",
		Help:     "use only the first N problems of --data",
		Range:    Range{0, math.MaxInt32},
		Commands: dataReaders,
		Roles:    Public,
	},
	{
		Name: "map",
		Help: "the columns, where their names are unusual: question=A+B,answer=C; " +
			"also solution, index0, index1, accepted, parts and json",
		Commands: dataReaders,
		Roles:    InheritedWithData | Public | ForReading,
	},
	{
		Name:     "prompt",
		Help:     `the question, made from a row's columns, as in "{table} {question}"`,
		Commands: dataReaders,
		Roles:    InheritedWithData | ForReading,
	},
	{
		Name:     "decimal",
		Help:     "point or comma, where an answer such as 1,250 could be read both ways",
		Commands: dataReaders,
		Roles:    InheritedWithData | Public | ForReading,
	},
	{
		Name:     "encoding",
		Help:     "a text file's encoding, such as windows-1252 or gbk (default: by its mark, else UTF-8)",
		Commands: and(dataReaders, "grade", "index"),
		Roles:    InheritedWithData | Public | ForReading,
	},
	{
		Name:  "eval-data",
		Help:  "the held-out problems (default: the test split of --data, or a part of it)",
		Roles: InheritedWithData | Path,
	},
	{
		Name:  "eval-split",
		Help:  "the held-out split; use validation to tune (default test)",
		Roles: InheritedWithData | Public,
	},
	{
		Name:     "eval-limit",
		Help:     "held-out problems to score; 0 scores all",
		Default:  300,
		Range:    Range{0, math.MaxInt32},
		Commands: []string{"eval"},
		Variants: map[string]Variant{"eval": {
			Default: 0,
			Help: "problems to score in each source; 0 scores all " +
				"(default 300 with a local model on a CPU, else and for a benchmark all)",
		}},
		Roles: InheritedWithData | Public,
	},
	{
		Name:  "no-eval",
		Help:  "hold nothing out, and score nothing before or after",
		Roles: Public | ForTraining,
	},
	{
		Name:  "validate-every",
		Help:  "steps between validations, which pick the best checkpoint (default 10, 25 on CUDA, or 50 for sft)",
		Range: Range{0, mostSteps},
		Roles: Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:    "validate-limit",
		Help:    "problems to validate on, from the training side",
		Default: 64,
		Range:   Range{LeastValidation, 1 << 20},
		Roles:   Public | ForTraining,
	},
	{
		Name:  "validate-last",
		Help:  "validate the last step also in a run that is too short for any other validation, as sweep does",
		Roles: Public | ForTraining,
	},
	{
		Name:  "no-validate",
		Help:  "keep the last checkpoint, and never stop early",
		Roles: Public | ForTraining,
	},
}
