package registry

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tuplegrid/tuplegrid/space"
)

// maxElements bounds the tree of a lifecycle file.
const maxElements = 5000

// An element is a node of an XML document, without its namespace.
type element struct {
	name       string
	line       int
	attributes map[string]string
	text       []byte
	children   []*element
}

// parseElements returns the root of a document. It expands no entities but
// XML's own.
func parseElements(file string, data []byte) (*element, error) {
	// A byte order mark outranks the declaration, which cannot be read without it.
	unmarked, _, _ := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data) // these replace what is invalid
	decoder := xml.NewDecoder(bytes.NewReader(unmarked))
	if decoder.CharsetReader = charset.NewReaderLabel; !bytes.Equal(unmarked, data) {
		decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	}
	open := []*element{{}}
	for elements := 0; ; {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, space.ErrInvalid.Errorf("%s:%d: %s", file, syntax.Line, syntax.Msg)
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, space.ErrInvalid.Errorf("%s:%d: %v", file, line, err)
		}
		switch parent := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			if elements++; elements > maxElements || len(open) > space.MaxDepth {
				return nil, space.ErrTooLarge.Errorf("%s:%d: the file is over the limit of %d elements, nested %d deep", file, line, maxElements, space.MaxDepth)
			}
			e := &element{name: token.Name.Local, line: line, attributes: map[string]string{}}
			for _, attribute := range token.Attr {
				e.attributes[attribute.Name.Local] = attribute.Value
			}
			parent.children, open = append(parent.children, e), append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, token...)
		}
	}
	if roots := open[0].children; len(roots) != 1 {
		return nil, space.ErrInvalid.Errorf("%s must hold one XML element, not %d", file, len(roots))
	}
	return open[0].children[0], nil
}

// all returns the descendants at a path of names.
func (e *element) all(path ...string) (found []*element) {
	if len(path) == 0 {
		return []*element{e}
	}
	for _, child := range e.children {
		if child.name == path[0] {
			found = append(found, child.all(path[1:]...)...)
		}
	}
	return found
}

// A reader keeps the first error in a file.
type reader struct {
	file string
	err  error
}

func (r *reader) failf(e *element, format string, args ...any) {
	if r.err == nil {
		r.err = space.ErrInvalid.Errorf("%s:%d: %s", r.file, e.line, fmt.Sprintf(format, args...))
	}
}

// need returns an attribute that must be there, though it may be empty.
func (r *reader) need(e *element, attribute string) string {
	value, ok := e.attributes[attribute]
	if !ok {
		r.failf(e, "<%s> needs the attribute %s", e.name, attribute)
	}
	return value
}

// label returns an attribute that names something.
func (r *reader) label(e *element, attribute string) string {
	value := r.need(e, attribute)
	if err := checkLabel(value); err != nil {
		r.failf(e, "the %s of <%s>: %v", attribute, e.name, err)
	}
	return value
}

// only returns e's children, and refuses those of other names: a gate that is
// misspelt must not be left open.
func (r *reader) only(e *element, names ...string) []*element {
	for _, child := range e.children {
		if !slices.Contains(names, child.name) {
			r.failf(child, "<%s> cannot stand in <%s>, which holds: %s", child.name, e.name, listed(names))
			return nil
		}
	}
	return e.children
}

// within returns the children of e's lists, which may hold only one kind.
func (r *reader) within(e *element, list, kind string) (found []*element) {
	for _, l := range e.all(list) {
		found = append(found, r.only(l, kind)...)
	}
	return found
}

// splitList returns the words of a comma-separated list.
func splitList(list string) (words []string) {
	for word := range strings.SplitSeq(list, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
