package anp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/schema"
	"github.com/rltool/rltool/internal/tools/peer"
	"github.com/rltool/rltool/rollout"
)

const maxSchemaBytes = 16 << 10

var errSchemaTooLong = fmt.Errorf("its parameters take over %d KB to describe", maxSchemaBytes>>10)

// A service is an OpenRPC document.
type service struct {
	Servers    []server
	Methods    []method
	Components struct {
		Schemas            map[string]json.RawMessage
		ContentDescriptors map[string]parameter
	}
}

type server struct{ URL string }

type method struct {
	Name, Summary, Description, ParamStructure string
	Params                                     []parameter
	Servers                                    []server
}

type parameter struct {
	Ref               string `json:"$ref"`
	Name, Description string
	Required          bool
	Schema            json.RawMessage
}

// tool turns a method into a tool. It writes the schema as text, since the parameters' order reaches the prompt.
func (s service) tool(m method, name string) (*remoteMethod, error) {
	if m.Name == "" {
		return nil, errors.New("it has no name")
	}
	t := &remoteMethod{method: m.Name, byPosition: m.ParamStructure == "by-position"}
	var properties []string
	required := []string{}
	room := maxSchemaBytes
	for _, p := range m.Params {
		if p.Ref != "" {
			p = s.Components.ContentDescriptors[strings.TrimPrefix(p.Ref, "#/components/contentDescriptors/")]
		}
		if p.Name == "" {
			return nil, errors.New("a parameter has no name")
		}
		property := withDescription(s.inlineReferences(p.Schema, nil, &room), p.Description)
		if room < 0 {
			return nil, errSchemaTooLong
		}
		properties = append(properties, jsonText(p.Name)+":"+property)
		t.parameters = append(t.parameters, p.Name)
		if p.Required {
			required = append(required, p.Name)
		}
	}
	t.spec = rollout.ToolSpec{
		Name:        name,
		Description: peer.Description(cmp.Or(m.Description, m.Summary)),
		Parameters: fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":%s}`,
			strings.Join(properties, ","), jsonText(required)),
	}
	if len(t.spec.Parameters) > maxSchemaBytes {
		return nil, errSchemaTooLong
	}
	_, err := schema.Compile(t.spec.Parameters)
	return t, err
}

var reference = regexp.MustCompile(`(\{?)"\$(?:ref|dynamicRef)":"([^"]*)"(\}?)`)

// inlineReferences puts components in the place of references to them, since the model sees only the tool's own
// schema. Where a reference is circular or leads elsewhere, any value passes, and the agent is left to check it.
// within names the components that are being inlined, and room counts down the bytes that may still be used.
func (s service) inlineReferences(raw json.RawMessage, within []string, room *int) string {
	var compact bytes.Buffer
	if *room < 0 || json.Compact(&compact, raw) != nil {
		return "{}"
	}
	*room -= compact.Len()
	return reference.ReplaceAllStringFunc(compact.String(), func(match string) string {
		found := reference.FindStringSubmatch(match)
		opening, closing := found[1], found[3]
		name := strings.TrimPrefix(found[2], "#/components/schemas/")
		target := "{}"
		if !slices.Contains(within, name) {
			target = s.inlineReferences(s.Components.Schemas[name], append(within, name), room)
		}
		if opening != "" && closing != "" { // the reference is its object's only key
			return target
		}
		return opening + `"allOf":[` + target + "]" + closing
	})
}

// withDescription adds a description to a property's schema, unless that has one or is no object.
func withDescription(property, description string) string {
	var fields map[string]json.RawMessage
	isObject := json.Unmarshal([]byte(property), &fields) == nil && fields != nil
	if !isObject || fields["description"] != nil || description == "" {
		return property
	}
	property = strings.TrimSuffix(property, "}")
	if len(fields) > 0 {
		property += ","
	}
	return property + `"description":` + jsonText(peer.Description(description)) + "}"
}

func jsonText[T string | []string](value T) string {
	text, _ := json.Marshal(value) // strings always encode
	return string(text)
}
