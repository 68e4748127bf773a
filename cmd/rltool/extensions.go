package main

import (
	"github.com/rltool/rltool/internal/agents/budget"
	"github.com/rltool/rltool/internal/agents/delegate"
	"github.com/rltool/rltool/internal/benchmark/bfcl"
	"github.com/rltool/rltool/internal/benchmark/gaia"
	"github.com/rltool/rltool/internal/benchmark/safety"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/internal/tools/a2a"
	"github.com/rltool/rltool/internal/tools/anp"
	"github.com/rltool/rltool/internal/tools/memory"
	"github.com/rltool/rltool/internal/tools/notes"
	"github.com/rltool/rltool/internal/tools/retrieval"
	"github.com/rltool/rltool/internal/tools/skills"
	"github.com/rltool/rltool/internal/tools/terminal"
)

// Each part outside the core is named here.
func init() {
	extension.Benchmarks = map[string]extension.Benchmark{
		"bfcl": bfcl.Native, "bfcl-prompt": bfcl.Prompted, "gaia": gaia.Benchmark, "safety": safety.Benchmark,
	}
	extension.Toolmakers = map[string]extension.Toolmaker{
		"a2a": a2a.Toolmaker, "anp": anp.Toolmaker, "attachment": gaia.Toolmaker, "delegate": delegate.Toolmaker, "depots": safety.Toolmaker,
		"memory": memory.Toolmaker, "notes": notes.Toolmaker, "search": retrieval.Toolmaker, "skills": skills.Toolmaker, "terminal": terminal.Toolmaker,
	}
	extension.Budget = budget.Wrap
}
