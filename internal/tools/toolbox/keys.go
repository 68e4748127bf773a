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

// withOwnKeys adds an empty key_env to each server that names no key, if its kind has servers at several origins.
// A variable such as MCP_API_KEY does not say whose key it holds, so it then goes to none of them.
func withOwnKeys(items []string) (keyed []string) {
	firstOrigin := map[string]string{}
	hasSeveralOrigins := map[string]bool{}
	for _, item := range items {
		kind, address, valid := addressOf(item)
		switch {
		case !valid:
		case firstOrigin[kind] == "":
			firstOrigin[kind] = address.Origin()
		case firstOrigin[kind] != address.Origin():
			hasSeveralOrigins[kind] = true
		}
	}
	for _, item := range items {
		if kind, address, valid := addressOf(item); valid && hasSeveralOrigins[kind] && !address.NamesKey() {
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
