package toolbox

import (
	"strings"

	"github.com/rltool/rltool/internal/tools/peer"
)

// addressOf returns an item's kind and address, if it names a server by a valid URL.
func addressOf(item string) (kind string, address peer.Address, valid bool) {
	kind, argument, _ := strings.Cut(item, ":")
	if !peer.IsAddress(kind, argument) {
		return "", peer.Address{}, false
	}
	address, err := peer.ParseAddress(kind, argument)
	return kind, address, err == nil
}

// withOwnKeys gives no key to a server that names none, where its kind has several origins.
// A variable such as MCP_API_KEY does not say whose key it holds.
func withOwnKeys(items []string) (keyed []string) {
	first, several := map[string]string{}, map[string]bool{}
	for _, item := range items {
		kind, address, valid := addressOf(item)
		switch {
		case !valid:
		case first[kind] == "":
			first[kind] = address.Origin()
		case first[kind] != address.Origin():
			several[kind] = true
		}
	}
	for _, item := range items {
		if kind, address, valid := addressOf(item); valid && several[kind] && !address.NamesKey() {
			url, options, _ := strings.Cut(item, "#")
			item = url + "#key_env=&" + options
		}
		keyed = append(keyed, item)
	}
	return keyed
}

// KeyVariables returns the variables that a list of tools names for its servers' keys.
func (a Available) KeyVariables(list string) (names []string) {
	for _, item := range a.items(list) {
		if _, address, valid := addressOf(item); valid {
			names = append(names, address.Variables()...)
		}
	}
	return names
}
