package toolbox

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

// kindOf returns the name of an item's toolmaker, or "". A declared command keeps its name.
func (a Available) kindOf(item string) string {
	name, _, _ := strings.Cut(item, ":")
	if _, declared := a.Commands[item]; declared || a.Makers[name].Open == nil {
		return ""
	}
	return name
}

// Kinds lists what --tools takes, apart from declared commands.
func (a Available) Kinds() []string {
	kinds := []string{"calculator", "mcp:COMMAND", "mcp:URL"}
	for _, name := range slices.Sorted(maps.Keys(a.Makers)) {
		kinds = append(kinds, a.form(name))
	}
	return kinds
}

// form returns how a kind is written in --tools, such as "search:INDEX", "memory[:FILE]" or "attachment".
func (a Available) form(kind string) string {
	written := strings.Replace(kind+":"+a.Makers[kind].Argument, ":[", "[:", 1)
	return strings.TrimSuffix(written, ":")
}

func (a Available) argumentOf(item, kind string) (string, error) {
	argument := strings.TrimPrefix(item[len(kind):], ":")
	placeholder := a.Makers[kind].Argument
	isOptional := strings.HasPrefix(placeholder, "[")
	isWanted := placeholder != ""
	isGiven := argument != ""
	if !isOptional && isGiven != isWanted {
		return "", usage.Errorf("the tool %q is written as %s", item, a.form(kind))
	}
	return argument, nil
}

func (a Available) checkKit(item, kind string) error {
	argument, err := a.argumentOf(item, kind)
	if err == nil && peer.IsAddress(kind, argument) {
		_, err = peer.ParseAddress(kind, argument)
	}
	return err
}

func (b *Box) addKit(ctx context.Context, a Available, item, kind string, setting kit.Setting) error {
	argument, err := a.argumentOf(item, kind)
	if err != nil {
		return err
	}
	opened, err := a.Makers[kind].Open(ctx, argument, setting)
	if err != nil {
		return err
	}
	b.kits = append(b.kits, opened)
	for _, t := range opened.Tools {
		if t, err = newCheckedTool(t.Spec(), t.Call); err != nil {
			return err
		}
		if err := b.put(t, false); err != nil {
			return err
		}
		if opened.CallsModel || opened.KeepsTime {
			b.Untimed = append(b.Untimed, t.Spec().Name)
		}
	}
	return nil
}

// Bind lets the kits build agents. Those get no tool that builds one, so that none can call itself.
func (b *Box) Bind(build func(name string, tools []rollout.Tool) (rollout.Agent, error)) error {
	binding := slices.DeleteFunc(slices.Clone(b.kits), func(opened kit.Kit) bool { return opened.Bind == nil })
	others := slices.Clone(b.Tools)
	for _, opened := range binding {
		for _, own := range opened.Tools {
			others = slices.DeleteFunc(others, func(t rollout.Tool) bool { return t.Spec().Name == own.Spec().Name })
		}
	}
	for _, opened := range binding {
		if err := opened.Bind(func(name string) (rollout.Agent, error) { return build(name, others) }); err != nil {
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
	ctx = kit.WithModel(ctx, model)
	var begins []func(context.Context) (context.Context, func(), error)
	if b.shared != nil {
		begins = append(begins, b.beginInstance)
	}
	for _, opened := range b.kits {
		if opened.Begin != nil {
			begins = append(begins, opened.Begin)
		}
	}
	for _, begin := range begins {
		episode, end, err := begin(ctx)
		if err != nil {
			return nil, endAll, err
		}
		ctx = episode
		ends = append(ends, end)
	}
	return ctx, endAll, nil
}
