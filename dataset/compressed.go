package dataset

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"
)

var compressionSuffix = regexp.MustCompile(`(?i)\.(gz|zst|zstd|bz2)$`)

// formatExtension is ".jsonl" for "rows.JSONL", and for "rows.jsonl.gz".
func formatExtension(name string) string {
	return strings.ToLower(filepath.Ext(compressionSuffix.ReplaceAllString(name, "")))
}

// readCompressed unpacks as it reads, so the limit on a row bounds the memory here too.
func (r *fileReader) readCompressed(ctx context.Context, kind fileKind, packed io.Reader, extension string) error {
	var in io.Reader
	switch kind {
	case gzipFile:
		decoder, err := gzip.NewReader(packed)
		if err != nil {
			return damagedCompression(err)
		}
		in = decoder
	case zstdFile:
		decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return damagedCompression(err)
		}
		defer decoder.Close()
		in = decoder
	default:
		in = bzip2.NewReader(packed)
	}
	return r.readStream(bufio.NewReader(&unpacker{ctx: ctx, in: in}), extension)
}

func damagedCompression(err error) error {
	return fmt.Errorf("this compressed file is damaged or cut short: %w", err)
}

// An unpacker watches ctx itself, since a few buffered bytes can unpack to gigabytes after the file is closed.
type unpacker struct {
	ctx context.Context
	in  io.Reader
	err error
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.err == nil {
		u.err = u.ctx.Err()
	}
	if u.err != nil {
		return 0, u.err
	}
	n, u.err = u.in.Read(p)
	if u.err != nil && !errors.Is(u.err, io.EOF) {
		u.err = damagedCompression(u.err)
	}
	return n, u.err
}
