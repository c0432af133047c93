package space

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An Object is one JSON object of a file.
type Object struct {
	Fields Fields
	// Line is where the object starts, from 1.
	Line int
}

// ReadObjects iterates over a JSON array of objects, or over objects one after
// another. A byte order mark selects the encoding, which is otherwise UTF-8.
// An error names its line and ends the sequence.
func ReadObjects(r io.Reader) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		text := &lineCounter{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
		dec := jsontext.NewDecoder(text)
		for {
			object, err := nextObject(dec, text)
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(Object{}, fmt.Errorf("line %d: %w", object.Line, err))
				return
			}
			if !yield(object, nil) {
				return
			}
		}
	}
}

func nextObject(dec *jsontext.Decoder, text *lineCounter) (Object, error) {
	for dec.StackDepth() == 0 && dec.PeekKind() == '[' || dec.PeekKind() == ']' {
		if _, err := dec.ReadToken(); err != nil {
			return Object{Line: text.nextLine(dec)}, jsonError(err)
		}
	}
	line := text.nextLine(dec)
	v, err := readJSON(dec, MaxDepth+1) // a printed entry holds its fields one level down
	if stopped := text.lineAt(dec.InputOffset()); err != nil && stopped > line {
		err = fmt.Errorf("%w, having read to line %d", err, stopped)
	} else if err == nil && v.kind != KindMap {
		err = ErrInvalid.Errorf("an entry must be a JSON object, not %s", v.kind)
	}
	return Object{Fields: v.Fields(), Line: line}, err
}

// A lineCounter turns rising offsets in what was read into line numbers.
type lineCounter struct {
	r       io.Reader
	pending bytes.Buffer // read, but not yet counted
	offset  int64
	breaks  int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.pending.Write(p[:n])
	return n, err
}

// nextLine returns the line of the token that dec has peeked at.
func (c *lineCounter) nextLine(dec *jsontext.Decoder) int {
	unread := dec.UnreadBuffer()
	separator := len(unread) - len(bytes.TrimLeft(unread, ", \t\r\n"))
	return c.lineAt(dec.InputOffset() + int64(separator))
}

func (c *lineCounter) lineAt(offset int64) int {
	passed := c.pending.Next(int(max(0, offset-c.offset)))
	c.offset += int64(len(passed))
	c.breaks += bytes.Count(passed, []byte{'\n'})
	return c.breaks + 1
}
