package doctor

import (
	"context"
	"slices"

	"github.com/rltool/rltool/internal/base/sandbox"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
)

func needsSandbox(o *config.Options) bool {
	return o.Uses("tests") || slices.Contains(catalog.Standard().Tools(o.Commands).KindsIn(o.Tools), "python")
}

// checkSandbox says what confines a model's code. To have nothing is a fault only for a run that needs it.
func checkSandbox(ctx context.Context, o *config.Options, status func(string)) Check {
	box := &sandbox.Sandbox{Python: o.Python, Status: status}
	defer box.Close()
	means, err := box.Open(ctx)
	switch {
	case err == nil:
		return Check{Name: "sandbox", Status: OK, Found: means}
	case needsSandbox(o):
		return Check{Name: "sandbox", Status: Fault, Found: err.Error()}
	}
	return Check{Name: "sandbox", Status: Warning, Found: "for --tools python and --reward tests: " + err.Error()}
}
