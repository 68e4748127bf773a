package testkit

import (
	"fmt"
	"os"
)

// RecordVariable names a file to which scripted parts add a line for all that they receive.
const RecordVariable = "SCRIPTED_RECORD"

// Record adds a line to that file, if one is named.
func Record(format string, values ...any) {
	path := os.Getenv(RecordVariable)
	if path == "" {
		return
	}
	file := Must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	defer file.Close()
	fmt.Fprintf(file, format+"\n", values...)
}
