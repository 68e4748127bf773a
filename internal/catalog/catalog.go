// Package catalog maps the names that options take to the data and the tools that they stand for.
// The binary and the library get the same one.
package catalog

import (
	"github.com/rltool/rltool/internal/agents/delegate"
	"github.com/rltool/rltool/internal/benchmark"
	"github.com/rltool/rltool/internal/benchmark/bfcl"
	"github.com/rltool/rltool/internal/benchmark/gaia"
	"github.com/rltool/rltool/internal/benchmark/safety"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/a2a"
	"github.com/rltool/rltool/internal/tools/anp"
	"github.com/rltool/rltool/internal/tools/interpreter"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/memory"
	"github.com/rltool/rltool/internal/tools/notes"
	"github.com/rltool/rltool/internal/tools/retrieval"
	"github.com/rltool/rltool/internal/tools/skills"
	"github.com/rltool/rltool/internal/tools/terminal"
	"github.com/rltool/rltool/internal/tools/toolbox"
	"github.com/rltool/rltool/reward"
)

// A Catalog holds the kinds of --data and of --tools, by the name before the colon.
type Catalog struct {
	Benchmarks map[string]benchmark.Benchmark
	Toolmakers map[string]kit.Maker
}

// Standard returns all that rltool has. A new benchmark or kind of tool is added here.
func Standard() Catalog {
	return Catalog{
		Benchmarks: map[string]benchmark.Benchmark{
			"bfcl":        bfcl.Native,
			"bfcl-prompt": bfcl.Prompted,
			"gaia":        gaia.Benchmark,
			"safety":      safety.Benchmark,
		},
		Toolmakers: map[string]kit.Maker{
			"a2a":        a2a.Toolmaker,
			"anp":        anp.Toolmaker,
			"attachment": gaia.Toolmaker,
			"delegate":   delegate.Toolmaker,
			"depots":     safety.Toolmaker,
			"memory":     memory.Toolmaker,
			"notes":      notes.Toolmaker,
			"python":     interpreter.Toolmaker,
			"search":     retrieval.Toolmaker,
			"skills":     skills.Toolmaker,
			"terminal":   terminal.Toolmaker,
		},
	}
}

// Tools returns all that --tools can name, with the commands of a config file.
func (c Catalog) Tools(commands config.Commands) toolbox.Available {
	return toolbox.Available{Makers: c.Toolmakers, Commands: commands}
}

// Graders returns each benchmark's grader, by its name.
func (c Catalog) Graders() map[string]reward.BenchmarkGrader {
	graders := map[string]reward.BenchmarkGrader{}
	for name, b := range c.Benchmarks {
		graders[name] = b.Grade
	}
	return graders
}
