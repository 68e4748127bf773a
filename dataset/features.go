package dataset

import (
	"encoding/json"

	fastjson "github.com/segmentio/encoding/json"
)

// Under this key of a Parquet or Arrow file's metadata, `datasets` describes its columns, which it calls features.
const featuresKey = "huggingface"

// featuresIn returns the features of a row as JSON's types, or nil. The first rules take values as they are stored.
func (r *fileReader) featuresIn(metadata string) any {
	var described struct{ Info struct{ Features any } }
	if r.options.Rules == FirstRules || json.Unmarshal([]byte(metadata), &described) != nil {
		return nil
	}
	return described.Info.Features
}

// decodeFeature replaces, at any depth, a ClassLabel's index by its name and a Json feature's text by its value.
func decodeFeature(feature, value any) any {
	if list, ok := feature.([]any); ok && len(list) == 1 { // how older versions describe a list
		feature = list[0]
	}
	described, ok := feature.(map[string]any)
	if !ok {
		return value
	}
	kind, _ := described["_type"].(string)
	if kind == "List" || kind == "LargeList" || kind == "Sequence" {
		return decodeFeature(described["feature"], value)
	}
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			v[i] = decodeFeature(feature, item)
		}
	case map[string]any:
		for name, item := range v {
			v[name] = decodeFeature(described[name], item)
		}
	case json.Number:
		if names, _ := described["names"].([]any); kind == "ClassLabel" && names != nil {
			return className(names, v)
		}
	case string:
		if kind == "Json" {
			return parsedOrText(v)
		}
	}
	return value
}

// className is nil for the -1 of a row without a label.
func className(names []any, index json.Number) any {
	i, err := index.Int64()
	if err != nil || i < 0 || i >= int64(len(names)) {
		return nil
	}
	return names[i]
}

func parsedOrText(text string) any {
	var value any
	if rest, err := fastjson.Parse([]byte(text), &value, fastjson.UseNumber); err != nil || len(rest) > 0 {
		return text
	}
	return value
}
