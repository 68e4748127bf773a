package schema

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// hasCircle reports a $ref that leads back to itself without going into the value, as in {"$ref": "#"}.
// The library would follow that until the process ran out of stack.
func hasCircle(text []byte) bool {
	var root any
	_ = json.Unmarshal(text, &root) // it has been read as a schema
	next := map[string][]string{}
	addSteps(next, "#", root)
	open, done := map[string]bool{}, map[string]bool{}
	var circles func(path string) bool
	circles = func(path string) bool {
		if open[path] {
			return !done[path]
		}
		open[path] = true
		found := slices.ContainsFunc(next[path], circles)
		done[path] = true
		return found
	}
	for path := range next {
		if circles(path) {
			return true
		}
	}
	return false
}

// inPlace are the keywords whose schemas apply to the same value as their parent does.
var inPlace = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}

var escapeKey = strings.NewReplacer("~", "~0", "/", "~1")

// addSteps notes, for each path, those that are applied to the same value next.
func addSteps(next map[string][]string, path string, node any) {
	items, _ := node.([]any)
	for i, item := range items {
		inner := fmt.Sprint(path, "/", i)
		next[path] = append(next[path], inner)
		addSteps(next, inner, item)
	}
	object, _ := node.(map[string]any)
	for key, value := range object {
		inner := path + "/" + escapeKey.Replace(key)
		text, isText := value.(string)
		switch {
		case isText && (key == "$ref" || key == "$dynamicRef"):
			target, _ := url.PathUnescape(text)
			next[path] = append(next[path], target)
		case isText && (key == "$anchor" || key == "$dynamicAnchor"):
			next["#"+text] = append(next["#"+text], path)
		case isText && key == "$id" && text != path:
			next[text] = append(next[text], path)
		case slices.Contains(inPlace, key):
			next[path] = append(next[path], inner)
		}
		addSteps(next, inner, value)
	}
}
