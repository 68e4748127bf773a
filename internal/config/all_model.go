package config

import (
	"slices"
	"time"
)

const defaultModel = "ibm-granite/granite-4.0-350m"

var modelOptions = []Option{
	{
		Name: "model",
		Help: "a Hugging Face name or a folder; with --server, the name that it serves; " +
			"or a name under models in --config",
		Default:  defaultModel,
		Commands: modelUsers,
		Roles:    Inherited | Path | ForCheckup,
	},
	{Name: "models", Commands: slices.Concat(modelUsers, judgeUsers), Roles: Inherited | Resumable},
	{
		Name:     "device",
		Help:     "auto, cpu, cuda or mps",
		Default:  "auto",
		Choices:  []string{"auto", "cpu", "cuda", "mps"},
		Commands: modelUsers,
		Roles:    Resumable | Public | ForLoading | ForCheckup,
	},
	{
		Name:     "precision",
		Help:     "auto (whichever is faster here and safe), bf16, fp16 or fp32",
		Default:  "auto",
		Choices:  []string{"auto", "bf16", "fp16", "fp32"},
		Commands: modelUsers,
		Roles:    Resumable | Public | ForLoading,
	},
	{
		Name:     "quant",
		Help:     "none, 8bit or 4bit: hold the base model in less memory, and run slower",
		Default:  "none",
		Choices:  []string{"none", "8bit", "4bit"},
		Commands: modelUsers,
		Roles:    Inherited | Public | ForLoading,
	},
	{
		Name:     "memory",
		Help:     "the gigabytes to plan for, on the device (default: what is free)",
		Commands: modelUsers,
		Roles:    Resumable | ForLoading,
	},
	{
		Name:     "trust-remote-code",
		Help:     "run the Python code that comes with the model",
		Commands: and(modelUsers, "export", "worker"),
		Roles:    Resumable | Public | ForLoading | ForCheckup,
	},
	{
		Name:     "timeout",
		Help:     "how long the worker may go without progress, or a server take over one reply",
		Default:  10 * time.Minute,
		Commands: modelUsers,
		Roles:    Resumable | ForCheckup,
	},
	{
		Name:     "python",
		Help:     "an existing Python environment (default $RLTOOL_PYTHON, else one is built)",
		Commands: and(modelUsers, "compare", "rescore", "export", "worker", "grade", "index"),
		Roles:    Resumable | External | CommandLine | ForCheckup,
	},
}
