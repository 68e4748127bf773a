// Package text turns a file's bytes into UTF-8.
package text

import (
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rltool/rltool/internal/base/usage"
)

// NewReader decodes by the byte-order mark, else by the named encoding, else as UTF-8.
// Invalid UTF-8 is the error [encoding.ErrInvalidUTF8].
func NewReader(raw io.Reader, name string) (io.Reader, error) {
	named := encoding.Nop
	if name != "" {
		var err error
		if named, err = htmlindex.Get(name); err != nil {
			return nil, usage.Unknown("encoding", name, "utf-8", "utf-16le", "windows-1252", "latin1", "gbk", "big5",
				"shift_jis", "or another name that browsers know")
		}
	}
	decoder := unicode.BOMOverride(named.NewDecoder())
	return transform.NewReader(raw, transform.Chain(decoder, encoding.UTF8Validator)), nil
}
