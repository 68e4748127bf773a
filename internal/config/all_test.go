package config_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/config"
)

func declares(option config.Option, field reflect.StructField) bool {
	return strings.EqualFold(strings.ReplaceAll(option.Name, "-", ""), field.Name)
}

var fields = reflect.VisibleFields(reflect.TypeFor[config.Options]())

func TestEachFieldHasOneDeclaration(t *testing.T) {
	for _, field := range fields {
		count := 0
		for _, option := range config.All {
			if declares(option, field) {
				count++
			}
		}
		if count != 1 && field.Name != "ReadingRules" {
			t.Errorf("Options.%s has %d declarations; give it one Option in all.go", field.Name, count)
		}
	}
}

func TestEachDeclarationFitsItsField(t *testing.T) {
	for _, option := range config.All {
		t.Run(option.Name, func(t *testing.T) {
			i := slices.IndexFunc(fields, func(field reflect.StructField) bool { return declares(option, field) })
			if i < 0 {
				t.Fatalf("add a field to Options, named as the flag without its hyphens, with `json:%q`", option.Key())
			}
			field := fields[i]
			wantTag := option.Key()
			if option.Name == "trust-run" { // a run cannot consent for its user
				wantTag = "-"
			}
			if tag := field.Tag.Get("json"); tag != wantTag {
				t.Errorf("Options.%s is stored as %q; tag it `json:%q`", field.Name, tag, wantTag)
			}
			defaults := []any{option.Default}
			for _, variant := range option.Variants {
				defaults = append(defaults, variant.Default)
			}
			for _, value := range defaults {
				if value != nil && reflect.TypeOf(value) != field.Type {
					t.Errorf("the default %v is of type %T; write it as %v", value, value, field.Type)
				}
			}
			checkRoles(t, option, field.Type)
		})
	}
}

func checkRoles(t *testing.T, option config.Option, kind reflect.Type) {
	isText := kind == reflect.TypeFor[string]()
	switch {
	case option.Has(config.Path|config.CommandLine) && !isText:
		t.Error("only a string can follow a project that has moved, as Path and CommandLine do")
	case option.Has(config.External) && !isText && kind != reflect.TypeFor[[]string]():
		t.Error("only a string or a list of them is checked for trust, as External needs")
	case option.Has(config.Path|config.CommandLine|config.External) && option.Has(config.Public):
		t.Error("it may hold a path, a host or a key, so it cannot be Public")
	case option.Has(config.Amount) && kind != reflect.TypeFor[float64]():
		t.Error("only a float64 is checked as an Amount")
	case option.Range != config.Range{} && kind != reflect.TypeFor[int]():
		t.Error("only an int is checked against a Range")
	}
}
