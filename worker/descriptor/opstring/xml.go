package opstring

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

const (
	maxElements   = 200_000
	maxEntitySize = 4 << 10
	maxEntities   = 1000
)

// An element is one of a document, with its place. A nil element is one that is
// absent, and reads as empty.
type element struct {
	file     string
	line     int
	name     string
	attrs    map[string]string
	text     string
	children []*element
}

func (e *element) errorf(format string, args ...any) error {
	return space.ErrInvalid.Errorf("%s:%d: %s", e.file, e.line, fmt.Sprintf(format, args...))
}

// attr returns an attribute whatever its case, in which the format is irregular.
func (e *element) attr(name string) string {
	if e == nil {
		return ""
	}
	return e.attrs[strings.ToLower(name)]
}

func (e *element) content() string {
	if e == nil {
		return ""
	}
	return e.text
}

// all returns the children of a name, and those inside children of the names
// that may wrap it.
func (e *element) all(name string, wrappers ...string) (found []*element) {
	if e == nil {
		return nil
	}
	for _, child := range e.children {
		if child.name == name {
			found = append(found, child)
		}
		for _, wrapper := range wrappers {
			if child.name == wrapper {
				found = append(found, child.all(name)...)
			}
		}
	}
	return found
}

func (e *element) first(name string) *element {
	if found := e.all(name); len(found) > 0 {
		return found[0]
	}
	return nil
}

// parse returns a document's root, with its text trimmed and passed through
// expand. Nothing outside data is ever read.
func parse(file string, data []byte, expand func(string) (string, error)) (*element, error) {
	// A byte order mark outranks the declaration, which editors leave as it was.
	unmarked, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what is invalid
	dec := xml.NewDecoder(bytes.NewReader(unmarked))
	if dec.CharsetReader = charset.NewReaderLabel; !bytes.Equal(unmarked, data) {
		dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	}
	document := &element{file: file, line: 1}
	open, texts := []*element{document}, [][]byte{nil}
	for count := 0; ; {
		line, _ := dec.InputPos()
		here, top := &element{file: file, line: line}, len(open)-1
		token, err := dec.Token()
		switch token := token.(type) {
		case xml.Directive:
			dec.Entity, err = entities(string(token), bytes.Count(unmarked, []byte("&")))
		case xml.CharData:
			texts[top] = append(texts[top], token...)
		case xml.StartElement:
			if count++; count > maxElements || top >= space.MaxDepth {
				return nil, here.errorf("the descriptor is over the limit of %d elements, nested %d deep", maxElements, space.MaxDepth)
			}
			open[top].children, open, texts = append(open[top].children, here), append(open, here), append(texts, nil)
			err = here.start(token, expand)
		case xml.EndElement:
			here = open[top]
			here.text, err = expand(strings.TrimSpace(string(texts[top])))
			open, texts = open[:top], texts[:top]
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			here.line, err = syntax.Line, errors.New(syntax.Msg)
		}
		if errors.Is(err, io.EOF) && len(document.children) == 1 {
			return document.children[0], nil
		} else if errors.Is(err, io.EOF) {
			return nil, document.errorf("a descriptor has one root element, not %d", len(document.children))
		} else if err != nil {
			return nil, here.errorf("%v", err)
		}
	}
}

func (e *element) start(token xml.StartElement, expand func(string) (string, error)) (err error) {
	e.name, e.attrs = token.Name.Local, map[string]string{}
	for _, a := range token.Attr {
		if e.attrs[strings.ToLower(a.Name.Local)], err = expand(strings.TrimSpace(a.Value)); err != nil {
			break
		}
	}
	return err
}

var (
	entityDeclaration = regexp.MustCompile(`<!ENTITY\s+(%\s+)?([^\s"']+)\s+(SYSTEM\s+|PUBLIC\s+)?("[^"]*"|'[^']*')`)
	entityReference   = regexp.MustCompile(`&[^\s&;]+;`)
)

// entities returns the values of those that a DOCTYPE declares. The document
// refers to them at most references times.
func entities(doctype string, references int) (map[string]string, error) {
	declarations := entityDeclaration.FindAllStringSubmatch(doctype, maxEntities+1)
	if len(declarations) > maxEntities {
		return nil, fmt.Errorf("the descriptor is over the limit of %d entities", maxEntities)
	}
	raw := map[string]string{}
	var external []string
	for _, d := range declarations {
		if name, quoted := d[2], d[4]; d[3] != "" {
			external = append(external, fmt.Sprintf("%.60s (%.200s)", name, quoted))
		} else if _, repeated := raw[name]; !repeated && d[1] == "" {
			raw[name] = quoted[1 : len(quoted)-1]
		}
	}
	if len(external) > 0 {
		return nil, fmt.Errorf("it needs the external entity %s, and those are never resolved: write the value in its place, or ${NAME} with --set", strings.Join(external, " and "))
	}
	x := expansion{raw: raw, values: map[string]string{}, limit: min(maxEntitySize, descriptor.MaxSize/max(references, 1))}
	for _, d := range declarations {
		if _, err := x.resolve(d[2], 0); err != nil {
			return nil, err
		}
	}
	return x.values, nil
}

// An expansion replaces the entities within entities.
type expansion struct {
	raw, values map[string]string
	limit       int
}

func (x *expansion) resolve(name string, depth int) (value string, err error) {
	if value, ok := x.values[name]; ok {
		return value, nil
	} else if depth > space.MaxDepth || len(x.raw[name]) > maxEntitySize || strings.Contains(x.raw[name], "<") {
		return "", fmt.Errorf("the entity %.60s must be text of up to %d bytes, without elements or itself", name, maxEntitySize)
	}
	value = entityReference.ReplaceAllStringFunc(x.raw[name], func(reference string) (inner string) {
		if _, declared := x.raw[reference[1:len(reference)-1]]; !declared {
			return html.UnescapeString(reference)
		} else if err == nil {
			inner, err = x.resolve(reference[1:len(reference)-1], depth+1)
		}
		return inner
	})
	if x.values[name] = value; err == nil && len(value) > x.limit {
		err = fmt.Errorf("the entity %.60s expands past the limit of %d bytes", name, x.limit)
	}
	return value, err
}
