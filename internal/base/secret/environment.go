package secret

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	// The short words must stand alone, or TOKENIZERS_PARALLELISM and KEYBOARD would be secrets.
	secretName = regexp.MustCompile(`(?i)secret|passw(or)?d|passphrase|credential|(key|token)\d*($|_)|` +
		`(^|_)(keys|pass|pat|auth|authorization|bearer|cookies?|creds|dsn|jwt|webhook|connection_?string)\d*($|_)|` +
		`_pwd$`)
	// A password within an address, a private key, or a key by its provider's prefix.
	secretValue = regexp.MustCompile(`://[^/\s:@]*:[^/\s@]+@|` +
		`-----BEGIN [A-Z ]*PRIVATE KEY|` +
		`^(sk-|hf_|gh[opsu]_|github_pat_|xox[bp]-)[\w-]{16,}$`)
)

// A Filter says which of this process's variables a child inherits.
// The zero Filter withholds all that look like secrets.
type Filter struct {
	// Pass names the secrets that the child may have.
	Pass []string
	// Keys names variables that are known to hold a key, whatever they look like.
	Keys []string
}

// Environ is [os.Environ] without the secrets. It is never nil, which to exec.Cmd would mean all variables.
func (f Filter) Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		// GIT_CONFIG_KEY_n names a setting, and Git fails if GIT_CONFIG_COUNT is set without it.
		byName := secretName.MatchString(name) && !strings.HasPrefix(name, "GIT_CONFIG_KEY_")
		isSecret := byName || secretValue.MatchString(value) || slices.Contains(f.Keys, name)
		return isSecret && !slices.Contains(f.Pass, name)
	})
}

// Online returns the filter of one of rltool's own children that needs the network and these secrets.
// It also gets the proxies' addresses, which may hold a password.
func Online(secrets ...string) Filter {
	proxies := []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy"}
	return Filter{Pass: append(secrets, proxies...)}
}

// ForDownloads is the filter of the children that download models.
var ForDownloads = Online(
	"HF_TOKEN", "HF_TOKEN_PATH", "HF_ENDPOINT", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
)
