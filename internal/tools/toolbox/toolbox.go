// Package toolbox opens the tools that --tools lists: built-in ones, declared commands, those of MCP servers, and kits.
package toolbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/schema"
	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/tool"
)

// Available is all that a list of tools can name, beside the calculator and MCP servers.
type Available struct {
	Makers   map[string]kit.Maker
	Commands config.Commands
}

// A Box is tools that are ready to call. It is to be closed after use.
type Box struct {
	Tools []rollout.Tool
	// HighRisk names those that need a person's approval.
	HighRisk []string
	// Unmarked names those among them that are so only because their MCP server says nothing about them.
	Unmarked []string
	// Untimed names those that call the model, or bound their own time.
	Untimed []string
	kits    []kit.Kit
	// shared is nil unless there are commands or MCP servers.
	shared            *instance
	serversPerEpisode []*server
	// keeps is true in a chat, whose episodes run one at a time. All then go on with the first one's instance, kept.
	keeps bool
	kept  *instance
}

// items splits at commas, except those within a server's command line or URL.
func (a Available) items(list string) (items []string) {
	for piece := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(piece)
		last := len(items) - 1
		followsServer := last >= 0 && strings.HasPrefix(items[last], "mcp:")
		_, builtInErr := tool.New(name)
		_, isDeclared := a.Commands[name]
		namesTool := builtInErr == nil || isDeclared
		switch {
		case strings.HasPrefix(name, "mcp:"), a.kindOf(name) != "":
			items = append(items, name)
		case followsServer && !namesTool:
			items[last] += "," + piece
		default:
			items = append(items, strings.Fields(name)...)
		}
	}
	return slices.Compact(items)
}

// KindsIn returns a list's items without their arguments, such as "mcp" and "calculator".
func (a Available) KindsIn(list string) (kinds []string) {
	for _, item := range a.items(list) {
		kind, _, _ := strings.Cut(item, ":")
		kinds = append(kinds, kind)
	}
	return kinds
}

// Check validates a list of tools as far as that is possible without starting anything.
func (a Available) Check(list string) error {
	for _, item := range a.items(list) {
		var err error
		if address, isServer := strings.CutPrefix(item, "mcp:"); isServer {
			_, err = newServer(address, secret.Filter{})
		} else if kind := a.kindOf(item); kind != "" {
			err = a.checkKit(item, kind)
		} else {
			_, err = new(Box).local(a, item, secret.Filter{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// local returns a declared command or a built-in tool.
func (b *Box) local(a Available, name string, secrets secret.Filter) (rollout.Tool, error) {
	if c, declared := a.Commands[name]; declared {
		return b.commandTool(c, name, secrets)
	}
	t, err := tool.New(name)
	if err != nil {
		return nil, usage.Unknown("tool", name, slices.Concat(a.Kinds(), slices.Sorted(maps.Keys(a.Commands)))...)
	}
	return t, nil
}

// Open starts or reaches the servers, and lists their tools.
func (a Available) Open(ctx context.Context, list string, setting kit.Setting) (*Box, error) {
	b := &Box{keeps: setting.Keeps}
	setting.Secrets.Keys = slices.Concat(setting.Secrets.Keys, a.KeyVariables(list))
	for _, item := range withOwnKeys(a.items(list)) {
		if err := b.add(ctx, item, a, setting); err != nil {
			b.Close()
			return nil, err
		}
	}
	return b, nil
}

func (b *Box) add(ctx context.Context, item string, a Available, setting kit.Setting) error {
	if kind := a.kindOf(item); kind != "" {
		return b.addKit(ctx, a, item, kind, setting)
	}
	address, isServer := strings.CutPrefix(item, "mcp:")
	if _, isCommand := a.Commands[item]; isCommand || isServer {
		if err := b.openShared(ctx); err != nil {
			return err
		}
	}
	if isServer {
		return b.addServer(ctx, address, setting)
	}
	t, err := b.local(a, item, setting.Secrets)
	if err != nil {
		return err
	}
	return b.put(t, a.Commands[item].HighRisk)
}

// addServer lists an MCP server's tools. It then hangs up, unless episodes are to share that session.
func (b *Box) addServer(ctx context.Context, address string, setting kit.Setting) error {
	s, err := newServer(address, setting.Secrets)
	if err != nil {
		return err
	}
	if err := s.remote.CheckVariables(); err != nil {
		return err
	}
	first := &session{server: s, workspace: b.shared.workspace, reopens: true}
	b.shared.sessions[s] = first
	if err := b.listTools(ctx, first); err != nil {
		return err
	}
	if !setting.SharesMCP {
		first.disconnect()
		b.serversPerEpisode = append(b.serversPerEpisode, s)
	}
	return nil
}

func (b *Box) put(t rollout.Tool, highRisk bool) error {
	name := t.Spec().Name
	if slices.ContainsFunc(b.Tools, func(other rollout.Tool) bool { return other.Spec().Name == name }) {
		return usage.Errorf("two tools are named %s; leave one out of --tools", name)
	}
	b.Tools = append(b.Tools, t)
	if highRisk {
		b.HighRisk = append(b.HighRisk, name)
	}
	return nil
}

// Close stops the servers that it started.
func (b *Box) Close() {
	if b.shared != nil {
		b.shared.close()
	}
	if b.kept != nil {
		b.kept.close()
	}
	for _, opened := range b.kits {
		if opened.Close != nil {
			opened.Close()
		}
	}
}

var toolName = regexp.MustCompile(`^[\w.-]{1,128}$`)

// A checkedTool runs only on arguments that fit its schema.
type checkedTool struct {
	spec rollout.ToolSpec
	fits func([]byte) error
	run  func(context.Context, json.RawMessage) (string, error)
}

func newCheckedTool(
	spec rollout.ToolSpec, run func(context.Context, json.RawMessage) (string, error),
) (rollout.Tool, error) {
	if !toolName.MatchString(spec.Name) {
		return nil, usage.Errorf("the name of the tool %q must be letters, digits, '_', '.' and '-'", spec.Name)
	}
	fits, err := schema.Compile(spec.Parameters)
	if err != nil {
		return nil, usage.Errorf("the tool %s: %w", spec.Name, err)
	}
	return checkedTool{spec: spec, fits: fits, run: run}, nil
}

func (t checkedTool) Spec() rollout.ToolSpec { return t.spec }

func (t checkedTool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	if err := t.fits(arguments); err != nil {
		return "", fmt.Errorf("the arguments do not fit the schema: %w", err)
	}
	return t.run(ctx, arguments)
}
