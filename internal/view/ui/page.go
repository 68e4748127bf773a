package ui

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
)

// uplot holds uPlot 1.6.32 as it is published on npm.
//
//go:embed page uplot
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
	style := concatFiles("uplot/uPlot.min.css", "page/page.css")
	script := "/* uPlot:\n" + concatFiles("uplot/LICENSE") + "*/\n" + concatFiles(
		"uplot/uPlot.iife.min.js",
		"page/source.js", "page/metrics.js", "page/charts.js", "page/transcript.js", "page/browser.js", "page/app.js",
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
