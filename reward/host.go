package reward

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"github.com/rltool/rltool/internal/base/python"
)

const rewardsModule = "rltool_worker.user.rewards"

// A host is a Python environment in which a function may run, and its process there.
type host struct {
	*python.Helper
	// borrows is true if it also has another environment's packages.
	borrows bool
	// remedy says how to give it a module that it lacks.
	remedy string
	// files are the function's source files, as of its last import.
	files []string
	// unfit is why the function could not be imported here, which is then not tried again.
	unfit *functionReply
}

// A functionReply is the answer to a group, or the greeting that follows the import.
type functionReply struct {
	programReply
	ImportFailed bool     `json:"import_failed"`
	Files        []string `json:"files"`
}

func (r functionReply) headline() string {
	line, _, _ := strings.Cut(r.Error, "\n")
	return line
}

// hostsFor lists where to try a function. The worker's environment comes first, so that activating another changes
// no package that the function already had. The active one's own Python is for what is compiled for it, or needs its
// versions. The worker's alone is for when a library trips over a borrowed package.
func hostsFor(source, name string, options Options) []*host {
	worker := func(ctx context.Context) (string, error) { return python.Find(ctx, options.Python, options.status) }
	if options.Python != "" {
		remedy := fmt.Sprintf("Install what it imports in %s, which --python names, or leave that flag out "+
			"and activate an environment that has it.", options.Python)
		return []*host{newHost(source, name, options, remedy, worker, nil)}
	}
	path := python.Active()
	if path == "" {
		const remedy = "Check the name, or activate a virtual environment in which it is installed."
		return []*host{newHost(source, name, options, remedy, worker, nil)}
	}
	active := func(context.Context) (string, error) { return path, nil }
	remedy := fmt.Sprintf("Check the name, or install all that it imports in the active environment: "+
		"%s -m pip install PACKAGE", path)
	return []*host{
		newHost(source, name, options, remedy, worker, active),
		newHost(source, name, options, remedy, active, worker),
		newHost(source, name, options, remedy, worker, nil),
	}
}

// A pythonFinder returns an interpreter. It is called late, since the worker's may have to be built.
type pythonFinder func(context.Context) (string, error)

func newHost(source, name string, options Options, remedy string, own, lender pythonFinder) *host {
	command := func(ctx context.Context, find pythonFinder, args ...string) (*exec.Cmd, error) {
		interpreter, err := find(ctx)
		if err != nil {
			return nil, err
		}
		return python.PortableModule(ctx, options.secrets(), interpreter, rewardsModule, args...)
	}
	helper := &python.Helper{
		Name:    "the function's process",
		Greets:  true,
		Timeout: options.Timeout,
		Remedy:  timeoutRemedy,
	}
	helper.Command = func(ctx context.Context) (*exec.Cmd, error) {
		if lender == nil {
			return command(ctx, own, source, name)
		}
		list, err := command(ctx, lender)
		if err != nil {
			return nil, err
		}
		borrowed, err := packageFolders(ctx, list)
		if err != nil {
			return nil, err
		}
		return command(ctx, own, append([]string{source, name}, borrowed...)...)
	}
	return &host{Helper: helper, borrows: lender != nil, remedy: remedy}
}

func packageFolders(ctx context.Context, list *exec.Cmd) ([]string, error) {
	printed, err := python.Run(ctx, list.Path, list, "")
	if err != nil {
		return nil, err
	}
	var reply struct{ Folders []string }
	err = json.Unmarshal([]byte(printed), &reply)
	return reply.Folders, err
}

// call imports the function if need be, and scores a group. If loaded is false the reply says why the import failed.
// An error, such as a timeout, is one that no other host would mend.
func (h *host) call(ctx context.Context, request any) (reply functionReply, loaded bool, err error) {
	if h.unfit != nil {
		return *h.unfit, false, nil
	}
	var greeting functionReply
	if err := h.Ready(ctx, &greeting); err != nil {
		if ctx.Err() != nil {
			return reply, false, err
		}
		greeting.Error = err.Error() // a borrowed package may crash the process
	}
	if greeting.Error != "" {
		h.stop()
		h.unfit = &greeting
		return greeting, false, nil
	}
	if greeting.Files != nil {
		h.files = greeting.Files
	}
	err = h.Call(ctx, request, &reply)
	return reply, true, err
}

func (h *host) stop() {
	_ = h.Close() // it only stops a process
	h.unfit = nil
}
