package ui

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
)

// libraries holds uPlot 1.6.32, Preact 10.29.8 and htm 3.1.1, as they are published on npm.
//
//go:embed page libraries
var files embed.FS

func concatFiles(names ...string) (text string) {
	for _, name := range names {
		content, _ := files.ReadFile(name) // they are embedded
		text += string(content) + "\n"
	}
	return text
}

// hashSource returns the term of a Content-Security-Policy that allows exactly this inline style or script.
func hashSource(inline string) string {
	digest := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// writePage writes a page that needs no other file. Without a snapshot it asks its server for the runs.
func writePage(out io.Writer, data *snapshot) error {
	style := concatFiles("libraries/uPlot.min.css", "page/page.css")
	script := "/*\n" + concatFiles("libraries/LICENSE-uPlot", "libraries/LICENSE-Preact", "libraries/LICENSE-htm") +
		"*/\n" + concatFiles(
		"libraries/uPlot.iife.min.js", "libraries/preact.umd.js", "libraries/hooks.umd.js", "libraries/htm.umd.js",
		"page/state.js", "page/source.js", "page/metrics.js", "page/curves.js", "page/charts.js", "page/runs.js",
		"page/groups.js", "page/transcript.js", "page/notes.js", "page/browser.js", "page/app.js",
	)
	// Even if a model's text became markup, nothing of it could run or be fetched.
	policy := fmt.Sprintf("default-src 'none'; connect-src 'self'; img-src data:; style-src %s; script-src %s",
		hashSource(style), hashSource(script))
	page := template.Must(template.ParseFS(files, "page/page.html"))
	return page.Execute(out, map[string]any{
		"Policy": policy,
		"Style":  template.CSS(style),
		"Script": template.JS(script),
		"Data":   data,
	})
}
