// Package scripts carries the Python worker inside the binary.
package scripts

import "embed"

// Files holds the worker's package and its lock files. Its contents are not an interface.
//
//go:embed requirements.lock report.lock rltool_worker/*.py
var Files embed.FS
