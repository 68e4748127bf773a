package main

import (
	"github.com/rltool/rltool/internal/a2a"
	"github.com/rltool/rltool/internal/anp"
	"github.com/rltool/rltool/internal/bfcl"
	"github.com/rltool/rltool/internal/budget"
	"github.com/rltool/rltool/internal/delegate"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/internal/gaia"
	"github.com/rltool/rltool/internal/memory"
	"github.com/rltool/rltool/internal/notes"
	"github.com/rltool/rltool/internal/retrieval"
	"github.com/rltool/rltool/internal/safety"
	"github.com/rltool/rltool/internal/skills"
	"github.com/rltool/rltool/internal/terminal"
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
