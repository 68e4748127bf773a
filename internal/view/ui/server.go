package ui

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"github.com/rltool/rltool/internal/base/loopback"
	"github.com/rltool/rltool/internal/run"
)

var episodesName = regexp.MustCompile(`^[a-z0-9-]+$`)

// Handler serves the page for the named runs and sweeps, or with none for all of the current folder.
func Handler(named []run.Dir) http.Handler {
	runs := func() []run.Dir {
		if named != nil {
			return runsIn(named)
		}
		return allRuns()
	}
	var rows lister
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = writePage(w, nil) // it fails only if the browser has gone
	})
	mux.HandleFunc("GET /api/runs", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, rows.list(runs(), named != nil), nil)
	})
	mux.HandleFunc("GET /api/run", func(w http.ResponseWriter, r *http.Request) {
		dir := run.Dir(r.FormValue("path"))
		name := r.FormValue("episodes")
		switch {
		case !slices.Contains(runs(), dir), name != "" && !episodesName.MatchString(name):
			http.NotFound(w, r)
		case r.Form.Has("text"):
			text := r.FormValue("text")
			names, err := inFolder(dir, func(f folder) ([]string, error) { return f.filesThatMayHold(text) })
			reply(w, names, err)
		case name == "":
			view, err := inFolder(dir, folder.overview)
			reply(w, view, err)
		default:
			view, err := inFolder(dir, func(f folder) ([]episode, error) { return f.episodes(name) })
			reply(w, view, err)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !loopback.Named(r) {
			http.Error(w, "open this page as localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		mux.ServeHTTP(w, r)
	})
}

func reply(w http.ResponseWriter, view any, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(view) // it fails only if the browser has gone
}
