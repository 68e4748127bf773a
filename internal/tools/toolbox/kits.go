package toolbox

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

// kindOf returns the name of an item's toolmaker, or "". A declared command keeps its name.
func kindOf(item string, commands Commands) string {
	name, _, _ := strings.Cut(item, ":")
	if _, declared := commands[item]; declared || extension.Toolmakers[name].Open == nil {
		return ""
	}
	return name
}

// Kinds lists what --tools takes, apart from declared commands.
func Kinds() []string {
	kinds := []string{"calculator", "mcp:COMMAND", "mcp:URL"}
	for _, name := range slices.Sorted(maps.Keys(extension.Toolmakers)) {
		kinds = append(kinds, form(name))
	}
	return kinds
}

func form(kind string) string {
	return strings.TrimSuffix(strings.Replace(kind+":"+extension.Toolmakers[kind].Argument, ":[", "[:", 1), ":")
}

func argumentOf(item, kind string) (string, error) {
	argument, wanted := strings.TrimPrefix(item[len(kind):], ":"), extension.Toolmakers[kind].Argument
	if !strings.HasPrefix(wanted, "[") && (argument == "") != (wanted == "") {
		return "", usage.Errorf("the tool %q is written as %s", item, form(kind))
	}
	return argument, nil
}

func checkKit(item, kind string) error {
	argument, err := argumentOf(item, kind)
	if err == nil && peer.IsAddress(kind, argument) {
		_, err = peer.ParseAddress(kind, argument)
	}
	return err
}

func (b *Box) addKit(ctx context.Context, item, kind string, setting extension.Setting) error {
	argument, err := argumentOf(item, kind)
	if err != nil {
		return err
	}
	kit, err := extension.Toolmakers[kind].Open(ctx, argument, setting)
	if err != nil {
		return err
	}
	b.kits = append(b.kits, kit)
	for _, t := range kit.Tools {
		if t, err = newChecked(t.Spec(), t.Call); err != nil {
			return err
		}
		if err := b.put(t, false); err != nil {
			return err
		}
		if kit.CallsModel {
			b.Untimed = append(b.Untimed, t.Spec().Name)
		}
	}
	return nil
}

// Bind lets the kits build agents. Those get no tool that builds one, so that none can call itself.
func (b *Box) Bind(build func(name string, tools []rollout.Tool) (rollout.Agent, error)) error {
	binding := slices.DeleteFunc(slices.Clone(b.kits), func(kit extension.Kit) bool { return kit.Bind == nil })
	others := slices.Clone(b.Tools)
	for _, kit := range binding {
		for _, own := range kit.Tools {
			others = slices.DeleteFunc(others, func(t rollout.Tool) bool { return t.Spec().Name == own.Spec().Name })
		}
	}
	for _, kit := range binding {
		if err := kit.Bind(func(name string) (rollout.Agent, error) { return build(name, others) }); err != nil {
			return err
		}
	}
	return nil
}

// Begin returns the context for one episode's calls, and what to call at its end, also after an error.
func (b *Box) Begin(ctx context.Context, model rollout.Model) (context.Context, func(), error) {
	var ends []func()
	endAll := func() {
		for _, end := range ends {
			end()
		}
	}
	ctx = extension.WithModel(ctx, model)
	for _, kit := range b.kits {
		if kit.Begin == nil {
			continue
		}
		episode, end, err := kit.Begin(ctx)
		if err != nil {
			return nil, endAll, err
		}
		ctx, ends = episode, append(ends, end)
	}
	return ctx, endAll, nil
}
