package bfcl

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A call has arguments of Python's types: nil, bool, int64, float64, string, []any, tuple and map[string]any.
// In an expected call each argument is the list of its accepted values, in which "" lets it be left out.
type call struct {
	name      string
	arguments map[string]any
}

type tuple []any

// A function is what the checker reads of a schema.
type function struct {
	Name       string
	Parameters struct {
		Properties map[string]parameter
		Required   []string
	}
}

type parameter struct {
	Type  string
	Items struct{ Type string }
}

var (
	listType = reflect.TypeFor[[]any]()
	mapType  = reflect.TypeFor[map[string]any]()
	types    = map[string]reflect.Type{
		"string":  reflect.TypeFor[string](),
		"any":     reflect.TypeFor[string](),
		"integer": reflect.TypeFor[int64](),
		"float":   reflect.TypeFor[float64](),
		"boolean": reflect.TypeFor[bool](),
		"array":   listType,
		"tuple":   listType,
		"dict":    mapType,
	}
)

// functionNamed returns the function that an expected call names. That it exists was checked when the entry was read.
func functionNamed(functions []function, name string) function {
	return functions[slices.IndexFunc(functions, func(f function) bool { return f.Name == name })]
}

// passes reports whether the calls are the expected ones, in any order. Each expected call takes the first unused
// call that fits. Like BFCL, it does not go back on a choice.
func passes(calls, expected []call, functions []function) bool {
	if len(calls) != len(expected) {
		return false
	}
	unused := slices.Clone(calls)
	for _, want := range expected {
		f := functionNamed(functions, want.name)
		at := slices.IndexFunc(unused, func(c call) bool { return f.accepts(c, want) })
		if at < 0 {
			return false
		}
		unused = slices.Delete(unused, at, at+1)
	}
	return true
}

func (f function) accepts(c, want call) bool {
	for _, name := range f.Parameters.Required {
		if _, given := c.arguments[name]; !given {
			return false
		}
	}
	if c.name != f.Name {
		return false
	}
	return fitsKeys(c.arguments, want.arguments, func(name string, value any, accepted []any) bool {
		p, known := f.Parameters.Properties[name]
		return known && p.accepts(value, accepted)
	})
}

// fitsKeys allows no other key than the expected ones, and only an optional one to be left out.
func fitsKeys(given, expected map[string]any, fits func(key string, value any, accepted []any) bool) bool {
	for key, value := range given {
		if accepted, known := expected[key]; !known || !fits(key, value, listOf(accepted)) {
			return false
		}
	}
	for key, accepted := range expected {
		if _, isGiven := given[key]; !isGiven && !containsEqual("", listOf(accepted)) {
			return false
		}
	}
	return true
}

func (p parameter) accepts(value any, accepted []any) bool {
	if items, isTuple := value.(tuple); isTuple && p.Type == "tuple" {
		value = []any(items)
	} else if n, isInteger := value.(int64); isInteger && p.Type == "float" {
		value = float64(n)
	}
	declared := types[p.Type]
	if !hasType(value, declared, accepted) {
		return false
	}
	items, isList := value.([]any)
	if isList && declared == listType && !p.itemsHaveType(items, accepted) {
		return false
	}
	switch {
	case acceptedType(accepted, declared) != declared: // the answer stands for a variable, and must match exactly
		return containsEqual(value, accepted)
	case declared == mapType:
		return slices.ContainsFunc(accepted, func(want any) bool { return fitsMap(value, want) })
	case isList && p.Items.Type == "dict":
		return containsList(accepted, items, fitsMap)
	case isList:
		return containsList(accepted, items, equalNormalised)
	}
	return containsNormalised(value, accepted)
}

// containsList reports whether one of the accepted lists matches the items, one by one.
func containsList(accepted, items []any, matches func(item, want any) bool) bool {
	return slices.ContainsFunc(accepted, func(want any) bool {
		return slices.EqualFunc(items, listOf(want), matches)
	})
}

// acceptedType returns the type of the first accepted value, or the declared type if there is none.
func acceptedType(accepted []any, declared reflect.Type) reflect.Type {
	if at := slices.IndexFunc(accepted, func(value any) bool { return !equal(value, "") }); at >= 0 {
		return reflect.TypeOf(accepted[at])
	}
	return declared
}

func hasType(value any, declared reflect.Type, accepted []any) bool {
	return reflect.TypeOf(value) == declared || reflect.TypeOf(value) == acceptedType(accepted, declared)
}

func (p parameter) itemsHaveType(items, accepted []any) bool {
	return slices.ContainsFunc(accepted, func(want any) bool {
		wanted, isList := want.([]any)
		hasWrongType := func(item any) bool { return !hasType(item, types[p.Items.Type], wanted) }
		return !isList || !slices.ContainsFunc(items, hasWrongType)
	})
}

func fitsMap(value, want any) bool {
	given, isMap := value.(map[string]any)
	expected, wantsMap := want.(map[string]any)
	if !isMap || !wantsMap {
		return false
	}
	return fitsKeys(given, expected, func(_ string, value any, accepted []any) bool {
		return containsNormalised(value, accepted)
	})
}

// listOf returns a value as a list. Any other value, such as "", is the empty list.
func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}

func containsEqual(value any, accepted []any) bool {
	return slices.ContainsFunc(accepted, func(want any) bool { return equal(value, want) })
}

func containsNormalised(value any, accepted []any) bool {
	return slices.ContainsFunc(accepted, func(want any) bool { return equalNormalised(value, want) })
}

var punctuation = strings.NewReplacer(" ", "", ",", "", ".", "", "/", "", "-", "", "_", "", "*", "", "^", "", "'", `"`)

// equalNormalised compares two values, and ignores case and punctuation if they are strings. Strings within a list
// or a map are compared exactly.
func equalNormalised(a, b any) bool {
	normal := func(value any) any {
		if text, isText := value.(string); isText {
			return strings.ToLower(punctuation.Replace(text))
		}
		return value
	}
	return equal(normal(a), normal(b))
}

// equal is Python's ==, by which 1, 1.0 and True are the same, and a tuple is no list.
func equal(a, b any) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		x, isNumber := numberOf(a)
		y, isAlsoNumber := numberOf(b)
		return isNumber && isAlsoNumber && x == y
	}
	switch a := a.(type) {
	case []any:
		return slices.EqualFunc(a, b.([]any), equal)
	case tuple:
		return slices.EqualFunc(a, b.(tuple), equal)
	case map[string]any:
		return maps.EqualFunc(a, b.(map[string]any), equal)
	}
	return a == b
}

func numberOf(value any) (float64, bool) {
	switch v := value.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
