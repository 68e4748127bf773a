package sandbox

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/rltool/rltool/scripts"
)

// loader reads modules from a line of standard input, and calls the last one's main.
// So neither a container nor a confined process needs to read a file of rltool's.
const loader = `import sys
sys.path[:] = filter(None, sys.path)
import json, types
package = sys.modules["rltool_worker.sandbox"] = types.ModuleType("rltool_worker.sandbox")
modules, arguments = json.loads(sys.stdin.buffer.readline())
for name, source in modules:
    module = types.ModuleType(package.__name__ + "." + name)
    sys.modules[module.__name__] = vars(package)[name] = module
    exec(compile(source, name + ".py", "exec"), vars(module))
module.main(*arguments)`

// pythonArguments give Python its standard library alone, and have it write no bytecode and buffer no output.
var pythonArguments = []string{"-S", "-s", "-B", "-u", "-c", loader}

// guestModules are in the order in which they import each other.
var guestModules = []string{"channel", "values", "solution", "judge", "guest"}

// loaderInput returns the line that the loader reads.
func loaderInput(names []string, arguments ...any) io.Reader {
	var modules [][2]string
	for _, name := range names {
		source, _ := scripts.Files.ReadFile("rltool_worker/sandbox/" + name + ".py") // the names are constants
		modules = append(modules, [2]string{name, string(source)})
	}
	line := new(bytes.Buffer)
	_ = json.NewEncoder(line).Encode([]any{modules, append([]any{}, arguments...)}) // they are of JSON's types
	return line
}

// environment is all the variables that a program has.
func environment(scratch string) []string {
	return []string{
		"HOME=" + scratch,
		"TMPDIR=" + scratch,
		"TZ=UTC",
		"PYTHONUTF8=1",
		"PYTHONHASHSEED=0",   // the order of a set is then the same each time
		"MALLOC_ARENA_MAX=1", // or each thread would take 64 MB of the address space
	}
}
