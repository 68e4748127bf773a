package toolbox

import (
	"strings"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/tools/peer"
)

// A Source is what an item of --tools draws on, outside rltool. All but Item are empty for a built-in tool.
type Source struct {
	Item string
	// Program is a command line that it runs. Argument is what else follows its colon: a path, a URL or an agent.
	Program  []string
	Argument string
}

// Sources returns the source of each item. It starts nothing.
func (a Available) Sources(list string) (sources []Source) {
	for _, item := range a.items(list) {
		source := Source{Item: item}
		kind, argument, _ := strings.Cut(item, ":")
		if declared, isCommand := a.Commands[item]; isCommand {
			source.Program = python.Split(declared.Run)
		} else if kind == "mcp" && !peer.IsAddress(kind, argument) {
			source.Program = python.Split(argument)
		} else {
			source.Argument = argument
		}
		sources = append(sources, source)
	}
	return sources
}
