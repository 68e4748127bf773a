// Package kits calls an extension's tools as an episode would.
package kits

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// Open fails the test unless the tools open, and closes them at its end.
func Open(t testing.TB, maker kit.Maker, argument string, keeps bool) kit.Kit {
	t.Helper()
	kit, err := maker.Open(t.Context(), argument, kit.Setting{Keeps: keeps, Notice: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	if kit.Close != nil {
		t.Cleanup(kit.Close)
	}
	return kit
}

// Refusal returns why the tools do not open, and fails the test if they do.
func Refusal(t testing.TB, maker kit.Maker, argument string) string {
	t.Helper()
	_, err := maker.Open(t.Context(), argument, kit.Setting{Notice: func(string) {}})
	if err == nil {
		t.Fatalf("%q was opened", argument)
	}
	return err.Error()
}

// An Episode calls the first tool of a kit.
type Episode struct {
	t    testing.TB
	ctx  context.Context
	tool rollout.Tool
}

// Begin takes the model that the tool may ask, or nil.
func Begin(t testing.TB, k kit.Kit, model rollout.Model) Episode {
	e := Episode{t, kit.WithModel(t.Context(), model), k.Tools[0]}
	if k.Begin != nil {
		ctx, end, err := k.Begin(e.ctx)
		if err != nil {
			t.Fatal(err)
		}
		e.ctx = ctx
		t.Cleanup(end)
	}
	return e
}

// Call returns what the model would be shown.
func (e Episode) Call(arguments string) string {
	result, err := e.tool.Call(e.ctx, json.RawMessage(arguments))
	if err != nil {
		return "Error: " + err.Error()
	}
	return result
}

// Want takes arguments and their results in turn. A result that ends in "..." need only begin so.
func (e Episode) Want(callsAndResults ...string) {
	e.t.Helper()
	for i := 0; i < len(callsAndResults); i += 2 {
		arguments := callsAndResults[i]
		want := callsAndResults[i+1]
		got := e.Call(arguments)
		prefix, isPrefix := strings.CutSuffix(want, "...")
		matches := got == want || (isPrefix && strings.HasPrefix(got, prefix))
		if !matches {
			e.t.Errorf("%.200s gave %.300q, want %.300q", arguments, got, want)
		}
	}
}
