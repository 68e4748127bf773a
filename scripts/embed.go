// Package scripts carries the Python worker inside the binary.
package scripts

import "embed"

// Files holds the worker's package and its lock files. Its contents are not an interface.
// The patterns name files: naming the folder would skip __init__.py, and with "all:" take in __pycache__.
//
//go:embed requirements.lock report.lock vllm.lock rltool_worker/*.py rltool_worker/*/*.py
var Files embed.FS
