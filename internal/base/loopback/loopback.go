// Package loopback serves HTTP to this machine.
package loopback

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// IsHost says whether a name or an address is this machine's own.
func IsHost(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Named says whether a request asked for this machine by its own name.
// Another site can point its name at the loopback address, but cannot hide that name.
func Named(r *http.Request) bool { return IsHost((&url.URL{Host: r.Host}).Hostname()) }

// Serve serves until the context ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
