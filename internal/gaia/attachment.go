package gaia

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/rltool/rltool/internal/document"
	"github.com/rltool/rltool/internal/extension"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "attachment". The tool takes no path, so it cannot reach the answers in the same folder.
var Toolmaker = extension.Toolmaker{Open: func(context.Context, string, extension.Setting) (extension.Kit, error) {
	tool := extension.NewTool("read_attachment", "Reads the file that is attached to the question.",
		`{"type": "object", "properties": {"page": {"type": "integer"}}}`, readAttachment)
	return extension.Kit{Tools: []rollout.Tool{tool}}, nil
}}

func readAttachment(ctx context.Context, call struct{ Page int }) (string, error) {
	var path string
	if json.Unmarshal(rollout.Scene(ctx), &path) != nil {
		return "", errors.New("this question has no attachment")
	}
	content, err := document.Text(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil {
		return "", err
	}
	return document.Page(content, call.Page)
}
