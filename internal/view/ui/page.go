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

func joined(names ...string) (text string) {
	for _, name := range names {
		content, _ := files.ReadFile(name) // they are embedded
		text += string(content) + "\n"
	}
	return text
}

func allowed(inline string) string {
	digest := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// writePage writes a page that needs no other file. Without a snapshot it asks its server for the runs.
func writePage(out io.Writer, data *snapshot) error {
	style := joined("uplot/uPlot.min.css", "page/page.css")
	script := "/* uPlot:\n" + joined("uplot/LICENSE") + "*/\n" +
		joined("uplot/uPlot.iife.min.js", "page/source.js", "page/metrics.js", "page/charts.js", "page/transcript.js", "page/browser.js", "page/app.js")
	return template.Must(template.ParseFS(files, "page/page.html")).Execute(out, map[string]any{
		// Even if a model's text became markup, nothing of it could run or be fetched.
		"Policy": fmt.Sprintf("default-src 'none'; connect-src 'self'; img-src data:; style-src %s; script-src %s", allowed(style), allowed(script)),
		"Style":  template.CSS(style), "Script": template.JS(script), "Data": data,
	})
}
