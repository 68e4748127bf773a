// Package secret decides which server gets a key, and which variables a child program inherits.
package secret

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
)

// A provider's key goes to its own address, or to the one that the user has put in its place.
type provider struct{ address, addressVariable, keyVariable string }

var providers = map[string]provider{
	"openai":    {"https://api.openai.com", "OPENAI_BASE_URL", "OPENAI_API_KEY"},
	"anthropic": {"https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"},
}

// Key returns the key for a server that speaks an API, "openai" or "anthropic". If the user named a variable, the key
// is its value. Otherwise the provider's own server gets the provider's key, and any other server gets none.
func Key(api, server, variable string) (string, error) {
	if variable != "" {
		if err := CheckName(variable); err != nil {
			return "", err
		}
		if os.Getenv(variable) == "" {
			return "", usage.Errorf("the key of %s is read from $%s, which is not set", server, variable)
		}
		return os.Getenv(variable), nil
	}
	p := providers[api]
	if sameOrigin(server, p.address) || sameOrigin(server, os.Getenv(p.addressVariable)) {
		return os.Getenv(p.keyVariable), nil
	}
	return "", nil
}

func sameOrigin(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Host != "" && Origin(first) == Origin(second)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Origin returns an address's scheme, host and port, which together tell one service from another.
func Origin(address *url.URL) string {
	port := cmp.Or(address.Port(), defaultPorts[address.Scheme])
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// CheckName refuses what is no variable's name. It does not quote it, since that is likely to be the key itself.
func CheckName(variable string) error {
	if !variableName.MatchString(variable) || secretValue.MatchString(variable) {
		return usage.Errorf("give the name of the environment variable that holds the secret, as in MY_KEY, " +
			"and not the secret itself")
	}
	return nil
}
