package config

var placeOptions = []Option{
	{
		Name: "server",
		Help: "builtin; vllm, sglang or llama to start one; the URLs of replicas; or, outside training, anthropic " +
			"(default: vllm on an NVIDIA card, else builtin)",
		Commands: serverUsers,
		Roles:    Resumable | External | ForCheckup,
	},
	{
		Name: "key-env",
		Help: "the environment variable that holds the key of --server " +
			"(default: none, but OpenAI and Anthropic get their own)",
		Commands: serverUsers,
		Roles:    Resumable | External | ForCheckup,
	},
	{
		Name:     "server-args",
		Help:     "more flags for the server that rltool starts",
		Commands: serverUsers,
		Roles:    Resumable | External,
	},
	{
		Name:     "concurrency",
		Help:     "episodes in flight (default 32 on a chat server, else what fills the servers)",
		Range:    Range{0, 1 << 16},
		Commands: and(serverUsers, "compare"),
		Variants: map[string]Variant{"compare": {Default: 8, Help: "pairs before the judge at once"}},
		Roles:    Resumable | Public | ForEpisodes | ZeroIsDefault,
	},
	{
		Name:  "staleness",
		Help:  "the versions by which sampling may run ahead of the learner (default 0, or 2 to 4 with vLLM on CUDA)",
		Range: Range{0, 16},
		Roles: Public | ForTraining,
	},
	{
		Name:  "in-order",
		Help:  "under --staleness, wait for each step's own problems, so that none is dropped (the default on CUDA)",
		Roles: Public | ForTraining | Resumable,
	},
	{
		Name:     "nproc",
		Help:     "the learner's processes on this machine, one for each GPU, under torchrun (default 1)",
		Commands: []string{"worker"},
		Roles:    Resumable | Public | ForTraining | ZeroIsDefault,
	},
	{
		Name:     "fsdp",
		Help:     "spread the base model over those processes; needs --server",
		Commands: []string{"worker"},
		Roles:    Resumable | Public | ForTraining,
	},
	{
		Name:  "learner",
		Help:  "the URL of an rltool worker to learn on; its secret is in $RLTOOL_WORKER_TOKEN",
		Roles: Resumable | External | ForTraining,
	},
	{
		Name:     "out",
		Help:     "the run directory (default: a new one under runs/)",
		Commands: []string{"eval"},
		Variants: map[string]Variant{
			"eval": {Help: "a new folder for the score and the episodes (default: one under evals/)"},
		},
		Roles: Resumable,
	},
	{
		Name:    "report",
		Help:    "also log the metrics to tensorboard, wandb or both",
		Choices: []string{"tensorboard", "wandb"},
		Roles:   Resumable | ForTraining,
	},
}
