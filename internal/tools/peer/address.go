package peer

import (
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/secret"
	"github.com/rltool/rltool/internal/base/usage"
)

// EnvKind is the kind of the URL in --env. The others are kinds of --tools.
const EnvKind = "--env"

// optionsByKind lists what may follow the # of each kind of URL.
var optionsByKind = map[string][]string{
	EnvKind: {"key_env", "query_env"},
	"mcp":   {"key_env", "query_env", "send_row"},
	"a2a":   {"key_env", "query_env", "name", "also"},
	"anp":   {"key_env", "query_env", "name", "also"},
}

// prefix is what the user writes before a URL of a kind.
func prefix(kind string) string {
	if kind == EnvKind {
		return EnvKind + " "
	}
	return kind + ":"
}

// An Address is an item of --tools such as "a2a:https://example.com#key_env=SHOP_KEY&also=https://api.example.com".
type Address struct {
	URL *url.URL
	// Name, if set, stands for the agent's own in the names of tools.
	Name string

	kind    string
	options url.Values
	// origins are the URL's own, and then those of "also".
	origins []string
}

// IsAddress reports whether an item of --tools, cut at its first colon, names a server by its URL.
func IsAddress(kind, argument string) bool {
	if kind == "mcp" { // or else it is a command line
		scheme, _, _ := strings.Cut(strings.ToLower(argument), "://")
		return scheme == "http" || scheme == "https"
	}
	return optionsByKind[kind] != nil
}

// ParseAddress reads what follows the colon. Its errors never quote the URL, which may hold a key.
func ParseAddress(kind, argument string) (Address, error) {
	address, fragment, _ := strings.Cut(argument, "#")
	options, err := url.ParseQuery(fragment)
	if err != nil {
		return Address{}, usage.Errorf(
			"the options of %sURL must be written as #option=VALUE&other=VALUE: %w", prefix(kind), err)
	}
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(optionsByKind[kind], option) {
			return Address{}, usage.Unknown("option of "+prefix(kind)+"URL", option, optionsByKind[kind]...)
		}
	}
	a := Address{Name: options.Get("name"), kind: kind, options: options}
	for _, named := range append([]string{address}, options["also"]...) {
		u, err := parseURL(kind, named)
		if err != nil {
			return Address{}, err
		}
		if a.URL == nil {
			a.URL = u
		}
		a.origins = append(a.origins, secret.Origin(u))
	}
	return a, nil
}

// parseURL refuses every query, since a key can go by any name there.
func parseURL(kind, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, usage.Errorf("%sURL needs a whole URL, such as %[1]shttp://127.0.0.1:8000", prefix(kind))
	}
	if u.User != nil || u.RawQuery != "" {
		return nil, usage.Errorf("the URL is stored and shown, so it may hold no password or query; "+
			"name a variable that holds its bearer token, as in %sURL#key_env=NAME, "+
			"or one that holds its query, as in %[1]sURL#query_env=NAME", prefix(kind))
	}
	return u, nil
}

// Origin returns the scheme, host and port of the URL.
func (a Address) Origin() string { return a.origins[0] }

// NamesKey reports whether the user has said which key is this server's. An empty key_env says that none is.
func (a Address) NamesKey() bool { return a.options.Has("key_env") }

// SendsRow reports whether the user lets this server have the columns of each problem's row.
func (a Address) SendsRow() bool { return a.options.Has("send_row") }

// Variables returns the environment variables that the user has named for this server.
func (a Address) Variables() []string {
	named := []string{a.options.Get("key_env"), a.options.Get("query_env")}
	return slices.DeleteFunc(named, func(name string) bool { return name == "" })
}

// CheckVariables refuses a variable that is named and not set.
func (a Address) CheckVariables() error {
	for _, name := range a.Variables() {
		if os.Getenv(name) == "" {
			// What stands in the name's place may be the key itself.
			return usage.Errorf("%s%s: key_env and query_env each take the name of a variable that is set",
				prefix(a.kind), a.URL)
		}
	}
	return nil
}

func (a Address) keyVariable() string {
	if a.NamesKey() || a.kind == EnvKind {
		return a.options.Get("key_env")
	}
	return strings.ToUpper(a.kind) + "_API_KEY"
}

// Key returns the bearer token, or "".
func (a Address) Key() string { return os.Getenv(a.keyVariable()) }

// KeyAdvice says how to give this server its key.
func (a Address) KeyAdvice() string {
	if a.keyVariable() != "" {
		return "put its bearer token in " + a.keyVariable()
	}
	advice := "put its bearer token in a variable, and write " + prefix(a.kind) + a.URL.String() + "#key_env=NAME"
	if a.kind == EnvKind {
		return advice
	}
	return advice + ", since " + strings.ToUpper(a.kind) + "_API_KEY goes to none of several servers"
}

// Transport returns one that makes each request through [Address.Send].
func (a Address) Transport(inner http.RoundTripper) http.RoundTripper {
	return keyedTransport{address: a, inner: inner}
}

type keyedTransport struct {
	address Address
	inner   http.RoundTripper
}

func (k keyedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return k.address.Send(k.inner, request)
}

// Send makes one request, with the key and the query if it is for an origin that the user named.
// The response has the request as it was given, so that no error shows the query.
func (a Address) Send(transport http.RoundTripper, request *http.Request) (*http.Response, error) {
	sent := request.Clone(request.Context())
	origin := secret.Origin(request.URL)
	if a.Key() != "" && slices.Contains(a.origins, origin) {
		sent.Header.Set("Authorization", "Bearer "+a.Key())
	}
	if query := os.Getenv(a.options.Get("query_env")); query != "" && origin == a.Origin() {
		sent.URL.RawQuery = strings.TrimPrefix(sent.URL.RawQuery+"&"+strings.TrimPrefix(query, "?"), "&")
	}
	response, err := transport.RoundTrip(sent)
	if err != nil {
		return nil, err
	}
	response.Request = request
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		_ = response.Body.Close() // it is not read
		return nil, usage.Errorf("it wants a key, or another one; %s", a.KeyAdvice())
	}
	return response, nil
}
