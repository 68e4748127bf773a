package bfcl

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// decodeJSON reads [{"name": {arguments}}, ...], which is also the form of the expected calls.
func decodeJSON(text string) (calls []call, err error) {
	var list []map[string]map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&list); err != nil {
		return nil, err
	}
	for _, item := range list {
		for name, arguments := range item {
			calls = append(calls, call{name, withPythonNumbers(arguments).(map[string]any)})
		}
	}
	return calls, nil
}

// withPythonNumbers turns each json.Number into an int64 or a float64, which keeps 5 and 5.0 apart.
func withPythonNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		value, _ = v.Float64() // one that is too large is infinite
	case []any:
		for i := range v {
			v[i] = withPythonNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withPythonNumbers(v[key])
		}
	}
	return value
}

var errNoCalls = errors.New("it is no list of calls")

// A longer reply is not parsed.
const maxSourceBytes = 1 << 16

// decodePython reads [f(a=1), g.h(b="x")]. Starlark's expressions are Python's, but for ** and adjacent strings.
func decodePython(text string) (calls []call, err error) {
	text = strings.Trim(text, "`\n ")
	if !strings.HasPrefix(text, "[") {
		text = "[" + text
	}
	if !strings.HasSuffix(text, "]") {
		text += "]"
	}
	if len(text) > maxSourceBytes {
		return nil, errNoCalls
	}
	parsed, err := (&syntax.FileOptions{}).ParseExpr("reply", text, 0)
	list, isList := parsed.(*syntax.ListExpr)
	if err != nil || !isList {
		return nil, errNoCalls
	}
	for _, item := range list.List {
		callExpr, isCall := item.(*syntax.CallExpr)
		if !isCall {
			return nil, errNoCalls
		}
		c, err := source(text).call(callExpr)
		if err != nil {
			return nil, err
		}
		calls = append(calls, c)
	}
	return calls, nil
}

// A source is the text of a reply, from which expressions have been parsed.
type source string

// call reads a call's name and keyword arguments. It drops positional arguments.
func (s source) call(callExpr *syntax.CallExpr) (c call, err error) {
	c = call{dottedName(callExpr.Fn), map[string]any{}}
	for _, argument := range callExpr.Args {
		if named, ok := argument.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			if c.arguments[dottedName(named.X)], err = s.value(named.Y); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

func dottedName(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Ident:
		return e.Name
	case *syntax.DotExpr:
		return dottedName(e.X) + "." + e.Name.Name
	}
	return ""
}

var constants = map[string]any{"True": true, "False": false, "None": nil}

func (s source) value(e syntax.Expr) (any, error) {
	switch e := e.(type) {
	case *syntax.Ident:
		if value, isConstant := constants[e.Name]; isConstant {
			return value, nil
		}
		return e.Name, nil
	case *syntax.Literal:
		if large, isLarge := e.Value.(*big.Int); isLarge {
			return withPythonNumbers(json.Number(large.String())), nil
		}
		return e.Value, nil
	case *syntax.ParenExpr:
		return s.value(e.X)
	case *syntax.ListExpr:
		return s.values(e.List...)
	case *syntax.TupleExpr:
		items, err := s.values(e.List...)
		return tuple(items), err
	case *syntax.DictExpr:
		entries := map[string]any{}
		for _, entry := range e.List {
			pair, err := s.values(entry.(*syntax.DictEntry).Key, entry.(*syntax.DictEntry).Value)
			if err != nil {
				return nil, err
			}
			entries[fmt.Sprint(pair[0])] = pair[1]
		}
		return entries, nil
	case *syntax.CallExpr:
		c, err := s.call(e)
		if len(c.arguments) == 0 {
			return s.text(e.Span()), err
		}
		return map[string]any{c.name: c.arguments}, err
	case *syntax.IndexExpr:
		// The parser's span of an index lacks its closing bracket, so the parts are cut out by the brackets.
		return s.text(syntax.Start(e), e.Lbrack) + "[" + s.text(syntax.Start(e.Y), e.Rbrack) + "]", nil
	}
	return arithmetic(e)
}

func (s source) values(list ...syntax.Expr) (values []any, err error) {
	values = make([]any, len(list))
	for i, e := range list {
		if values[i], err = s.value(e); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// lineBreak matches each ending that the parser counts as one.
var lineBreak = regexp.MustCompile(`\r\n?|\n`)

// lineJoiner puts a space in place of a line break, except just inside brackets.
var lineJoiner = strings.NewReplacer("(\n", "(", "[\n", "[", "{\n", "{", "\n)", ")", "\n]", "]", "\n}", "}", "\n", " ")

// text is what was written from one position up to another, on one line and with Python's own choice of quotes.
func (s source) text(from, to syntax.Position) string {
	lines := lineBreak.Split(string(s), -1)
	var parts []string
	for n := int(from.Line); n <= min(int(to.Line), len(lines)); n++ {
		line := []rune(lines[n-1])
		if n == int(to.Line) {
			line = line[:min(len(line), int(to.Col)-1)]
		}
		if n == int(from.Line) {
			line = line[min(len(line), int(from.Col)-1):]
		}
		if part := strings.TrimSpace(string(line)); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.ReplaceAll(lineJoiner.Replace(strings.Join(parts, "\n")), `"`, "'")
}

// arithmetic evaluates only what is made of numbers and operators, so that no reply can run code or fill the memory.
func arithmetic(e syntax.Expr) (any, error) {
	plain := true
	syntax.Walk(e, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Literal:
			plain = plain && (n.Token == syntax.INT || n.Token == syntax.FLOAT)
		case nil, *syntax.BinaryExpr, *syntax.UnaryExpr, *syntax.ParenExpr:
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return nil, errNoCalls
	}
	value, err := starlark.EvalExprOptions(&syntax.FileOptions{}, &starlark.Thread{}, e, nil)
	switch value := value.(type) {
	case starlark.Int:
		return withPythonNumbers(json.Number(value.String())), nil
	case starlark.Float:
		return float64(value), nil
	}
	return nil, errors.Join(errNoCalls, err)
}
