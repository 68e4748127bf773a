package config

import (
	"strings"
	"time"

	"github.com/rltool/rltool/rollout/agent"
)

// ToolKinds stands in a help text for the kinds of tools, which only the catalogue knows.
const ToolKinds = "{kinds of tools}"

var agentOptions = []Option{
	{
		Name: "agent",
		Help: strings.Join(agent.Patterns(), ", ") + ", cmd:PROGRAM, lines:PROGRAM, " +
			"or a name under agents in --config " +
			"(default tool for wordmath or with --tools or --env, else direct)",
		Choices:  agent.Patterns(),
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | CommandLine | ForAgent,
	},
	{
		Name:     "tools",
		Help:     "the agent's tools: " + ToolKinds + ", or names under commands in --config",
		Choices:  []string{"calculator", "delegate", "memory", "notes"},
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | CommandLine | ForAgent,
	},
	{
		Name: "env",
		Help: "the environment that each episode acts in: py:FILE:CLASS, py:MODULE:CLASS, " +
			"or an OpenEnv server's URL; " +
			"the default reward is then env, and the default data is seeds",
		Commands: []string{"eval", "ask", "data build"},
		Roles:    Inherited | SuitsData | External | CommandLine | ForEpisodes | ForAgent,
	},
	{
		Name: "user",
		Help: "the column with the instructions of a simulated user, who answers each reply and is never trained; " +
			"it is the model named user in --config, or else the base model",
		Commands: []string{"eval", "ask", "data build"},
		Roles:    Inherited | SuitsData | Identity | ForEpisodes | ForAgent,
	},
	{
		Name:     "share-mcp",
		Help:     "let all episodes share one instance of each MCP server, where each would have its own",
		Commands: modelUsers,
		Roles:    Inherited | Resumable | ForEpisodes | ForAgent,
	},
	{
		Name:     "approve",
		Help:     "high-risk tools that may run without a person's approval, with commas between them; or all",
		Commands: modelUsers,
		Roles:    Inherited | Resumable | External | ForEpisodes | ForAgent,
	},
	{
		Name:     "shots",
		Help:     "worked examples to show before each problem, from the training problems",
		Range:    Range{0, 64},
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | Public | ForEpisodes | ForAgent,
	},
	{Name: "agents", Commands: modelUsers, Roles: Inherited | Identity | ForEpisodes | ForAgent},
	{Name: "commands", Commands: modelUsers, Roles: Inherited | ForAgent},
	{Name: "guards", Commands: modelUsers, Roles: Inherited | SuitsData | ForEpisodes | ForAgent},
	{
		Name:     "system",
		Help:     "a system prompt",
		Commands: and(modelUsers, "data show"),
		Roles:    Inherited | SuitsData | Identity | Public,
	},
	{
		Name:     "max-tokens",
		Help:     "the longest reply, per turn (default 512, or 2048 with --think)",
		Commands: modelUsers,
		Roles:    Inherited | SuitsData | Identity | Public | ForEpisodes,
	},
	{
		Name:     "max-turns",
		Help:     "the most replies in one conversation of an episode",
		Default:  5,
		Commands: modelUsers,
		Roles:    Inherited | Identity | Public | ForEpisodes | ForAgent,
	},
	{
		Name:     "think",
		Help:     "let a reasoning model think before it answers",
		Commands: modelUsers,
		Roles:    Inherited | Identity | Public | ForEpisodes,
	},
	{
		Name:     "context-budget",
		Help:     "the tokens that a prompt may have; a longer conversation is selected from and summarised",
		Commands: modelUsers,
		Roles:    Inherited | Identity | Public | ForEpisodes | ForAgent,
	},
	{
		Name:     "tool-timeout",
		Help:     "how long one call of a tool, or one step of an environment, may take",
		Default:  time.Minute,
		Commands: modelUsers,
		Roles:    Inherited | Resumable | ForEpisodes | ForAgent,
	},
	{
		Name:     "agent-timeout",
		Help:     "how long a program may go without calling the model or answering",
		Default:  5 * time.Minute,
		Commands: modelUsers,
		Roles:    Inherited | Resumable | ForEpisodes | ForAgent,
	},
	{
		Name: "pass-env",
		Help: "environment variables with secrets that your agent, tools, environment and rewards may have; " +
			"they inherit no others",
		Commands: and(modelUsers, "compare", "rescore"),
		Roles:    Inherited | Resumable | External | ForAgent,
	},
	{
		Name: "trust-run",
		Help: "use the programs, servers and variables that a run names, " +
			"though you did not make it on this machine",
		Commands: modelUsers,
	},
	{
		Name:     "seed",
		Help:     "seeds sampling, and in training the order of problems and the adapter",
		Commands: modelUsers,
		Roles:    Public | ForEpisodes | ForAgent,
	},
}
