package assembly

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/toolbox"
)

// needingApproval returns the high-risk tools that --approve does not name.
func needingApproval(o Options, box *toolbox.Box) ([]string, error) {
	approved := strings.Fields(strings.ReplaceAll(o.Approve, ",", " "))
	if slices.Contains(approved, "all") {
		return nil, nil
	}
	isApproved := func(name string) bool { return slices.Contains(approved, name) }
	highRisk := slices.DeleteFunc(slices.Clone(box.HighRisk), isApproved)
	unmarked := slices.DeleteFunc(slices.Clone(box.Unmarked), isApproved)
	if len(unmarked) == 0 || o.Ask != nil {
		return highRisk, nil
	}
	names := strings.Join(unmarked, ",")
	advice := fmt.Sprintf("calls of %s are denied, since the MCP server does not mark them as harmless; "+
		"if they may run unasked, give --approve %s", names, names)
	if o.Trains && len(highRisk) == len(box.Tools) {
		return nil, usage.Errorf("the agent has no tool that it could learn to use: %s", advice)
	}
	o.Setting.Notice("All " + advice + ".")
	return highRisk, nil
}
