package gaia

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/internal/tools/document"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/private"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "attachment". The tool takes no path, so it cannot reach the answers in the same folder.
var Toolmaker = kit.Maker{Open: func(context.Context, string, kit.Setting) (kit.Kit, error) {
	tool := kit.NewTool("read_attachment", "Reads the file that is attached to the question.",
		`{"type": "object", "properties": {"page": {"type": "integer"}}}`, readAttachment)
	return kit.Kit{Tools: []rollout.Tool{tool}}, nil
}}

func readAttachment(ctx context.Context, call struct{ Page int }) (string, error) {
	var path string
	if json.Unmarshal(rollout.Scene(ctx), &path) != nil {
		return "", errors.New("this question has no attachment")
	}
	if isPrivate(path) {
		return "", errors.New("the attachment is the data or a file of keys, and is not shown")
	}
	content, err := document.Text(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil {
		return "", err
	}
	return document.Page(content, call.Page)
}

// isPrivate lets a link lead out of the folder, as all do in Hugging Face's cache, but not to the answers or to keys.
func isPrivate(path string) bool {
	if private.HoldsKeys(path) {
		return true
	}
	attached, _ := os.Stat(path) // nil is the same as no file
	return slices.ContainsFunc([]string{"metadata.jsonl", "metadata.parquet"}, func(name string) bool {
		answers, err := os.Stat(filepath.Join(filepath.Dir(path), name))
		return err == nil && os.SameFile(attached, answers)
	})
}
