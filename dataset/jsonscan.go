package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

var (
	errNeverClosed = errors.New("the object is never closed; look for a missing } or a file that was cut short")
	errNoMember    = errors.New(`expected an id and its problem, as in "p1": {"question": ...}`)
)

// An objectScanner finds where each object begins and ends. encoding/json would read a row of
// any size before it could be refused, and does not count lines.
type objectScanner struct {
	in     *bufio.Reader
	line   int
	arrays int
	object []byte
}

func (s *objectScanner) next() (line int, object []byte, err error) {
	for {
		c, err := s.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && s.arrays > 0:
			return s.line, nil, errors.New("the array is never closed; the file may be cut short")
		case err != nil:
			return s.line, nil, err
		case c == '{':
			line = s.line
			err = s.readValue(c)
			return line, s.object, err
		case c == '\n':
			s.line++
		case c == '[' && s.arrays == 0:
			s.arrays++
		case c == ']' && s.arrays > 0:
			s.arrays--
		case bytes.IndexByte([]byte(" \t\r,"), c) < 0:
			rest, _ := s.in.Peek(20)
			return s.line, nil, fmt.Errorf("expected a JSON object, and found %q", string(c)+string(rest))
		}
	}
}

// nextMember returns the next key and its object, within an object of objects whose { has been read.
// After the last one it returns io.EOF.
func (s *objectScanner) nextMember() (line int, key string, object []byte, err error) {
	c, err := s.skip(" \t\r\n,")
	if err == nil && c == '}' {
		return s.line, "", nil, io.EOF
	}
	line = s.line
	if err == nil && c != '"' {
		err = errNoMember
	}
	if err == nil {
		err = s.readValue(c)
	}
	if err == nil {
		err = json.Unmarshal(s.object, &key)
	}
	if err == nil {
		c, err = s.skip(" \t\r\n:")
	}
	if err == nil && c != '{' {
		err = errNoMember
	}
	if err == nil {
		err = s.readValue(c)
	}
	if errors.Is(err, io.EOF) {
		err = errNeverClosed
	}
	return line, key, s.object, err
}

// skip reads and returns the first byte that is none of these.
func (s *objectScanner) skip(these string) (byte, error) {
	for {
		c, err := s.in.ReadByte()
		if err != nil || strings.IndexByte(these, c) < 0 {
			return c, err
		}
		if c == '\n' {
			s.line++
		}
	}
}

// atEnd reports whether only white space is left.
func (s *objectScanner) atEnd() (bool, error) {
	_, err := s.skip(" \t\r\n")
	if errors.Is(err, io.EOF) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, s.in.UnreadByte()
}

// readValue reads the object or the string that begins with first.
func (s *objectScanner) readValue(first byte) error {
	s.object = append(s.object[:0], first)
	quoted := first == '"'
	escaped := false
	depth := 0
	if !quoted {
		depth++
	}
	for depth > 0 || quoted {
		if quoted && !escaped {
			s.copyPlainText()
		}
		c, err := s.in.ReadByte()
		if errors.Is(err, io.EOF) {
			return errNeverClosed
		} else if err != nil {
			return err
		}
		s.object = append(s.object, c)
		if len(s.object) > maxRowBytes {
			return errRowTooLarge
		}
		switch {
		case c == '\n' && quoted:
			return errors.New(`invalid JSON: a string runs past the end of its line; ` +
				`close it, or write the line break as \n`)
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '\n':
			s.line++
		case c == '{' || c == '[':
			depth++
			if depth > maxNesting {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		case c == 'N':
			s.readAsNull("NaN")
		case c == 'I':
			s.readAsNull("Infinity")
		}
	}
	return nil
}

// readAsNull replaces with null a word that Python writes and JSON lacks, such as NaN. Its first letter has been read.
func (s *objectScanner) readAsNull(word string) {
	rest, _ := s.in.Peek(len(word) - 1) // a fault shows at the next read
	if string(rest) == word[1:] {
		_, _ = s.in.Discard(len(rest))
		s.object = append(bytes.TrimSuffix(s.object[:len(s.object)-1], []byte("-")), "null"...)
	}
}

// copyPlainText takes what is buffered of a string in one piece, up to a byte that means something.
func (s *objectScanner) copyPlainText() {
	text, _ := s.in.Peek(s.in.Buffered()) // neither call reads, so neither fails
	if end := bytes.IndexAny(text, "\"\\\n"); end >= 0 {
		text = text[:end]
	}
	s.object = append(s.object, text...)
	_, _ = s.in.Discard(len(text))
}
