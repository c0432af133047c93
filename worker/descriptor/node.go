package descriptor

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xrash/smetrics"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Node is a scalar, list or mapping of a descriptor, with its place.
//
// Reading a node as what it is not records an error in its Doc and returns a
// zero value, so a section can be compiled without checking each step. A nil
// Node is one that is absent, and reads as zero without an error.
type Node struct {
	doc  *Doc
	line int
	// label names the node in errors: it is the key that it stands under.
	label string
	shape shape
	text  string
	// plain is set for an unquoted scalar, which may be a number or a bool.
	plain bool
	keys  []*Node
	items []*Node // of a list, or the values of a mapping
}

type shape uint8

const (
	null shape = iota
	scalar
	list
	mapping
)

// Errorf records an error at the node, which must be present.
func (n *Node) Errorf(format string, args ...any) {
	n.doc.Fail(space.ErrInvalid.Errorf("%s:%d: %s", n.doc.File, n.line, fmt.Sprintf(format, args...)))
}

// Check records err, unless it is nil, at the node.
func (n *Node) Check(err error) {
	if err != nil {
		n.Errorf("%v", err)
	}
}

// IsMapping reports whether the node is a mapping.
func (n *Node) IsMapping() bool { return n != nil && n.shape == mapping }

// IsList reports whether the node is a list.
func (n *Node) IsList() bool { return n != nil && n.shape == list }

// Text returns a scalar.
func (n *Node) Text() string {
	if n == nil {
		return ""
	} else if n.shape != scalar {
		n.Errorf("%s needs a single value", n.label)
	}
	return n.text
}

var namePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// Name returns a scalar that can name a deployment or a part of one.
func (n *Node) Name() string {
	name := n.Text()
	if n != nil && (utf8.RuneCountInString(name) > 128 || !namePattern.MatchString(name)) {
		n.Errorf("%.60q is not a name: use up to 128 letters, digits and _ . -", name)
	}
	return name
}

// TypeName returns a scalar that names a type of entry.
func (n *Node) TypeName() string {
	if n != nil {
		n.Check(space.CheckTypeName(n.Text()))
	}
	return n.Text()
}

// Int returns a whole number within bounds.
func (n *Node) Int(least, most int) int {
	i, err := strconv.Atoi(n.Text())
	if n != nil && (err != nil || i < least || i > most) {
		n.Errorf("%s must be a whole number from %d to %d, not %.40q", n.label, least, most, n.text)
	}
	return i
}

// Bool returns true or false.
func (n *Node) Bool() bool {
	if text := n.Text(); n != nil && text != "true" && text != "false" {
		n.Errorf("%s must be true or false, not %.40q", n.label, text)
	}
	return n.Text() == "true"
}

// Duration returns a positive duration, as space.ParseDuration reads it.
func (n *Node) Duration() time.Duration {
	d, err := space.ParseDuration(n.Text())
	if n != nil && (err != nil || d <= 0) {
		n.Errorf("%s must be a duration such as 500ms, 30s, 24h or 7d, not %.40q", n.label, n.text)
	}
	return d
}

// Items returns a list's items. Anything else stands for a list of itself.
func (n *Node) Items() []*Node {
	switch {
	case n == nil || n.shape == null:
		return nil
	case n.shape == list:
		return n.items
	default:
		return []*Node{n}
	}
}

// Texts returns the scalars of Items.
func (n *Node) Texts() (texts []string) {
	for _, item := range n.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Pairs iterates over a mapping's keys and values, in order.
func (n *Node) Pairs() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		if n == nil {
			return
		} else if n.shape != mapping && n.shape != null {
			n.Errorf("%s needs keys with values", n.label)
		}
		for i, key := range n.keys {
			if !yield(key, n.items[i]) {
				return
			}
		}
	}
}

// Allow refuses a mapping's keys other than the known ones, and returns n.
func (n *Node) Allow(known ...string) *Node {
	for key := range n.Pairs() {
		if !slices.Contains(known, key.text) {
			key.Errorf("unknown key %.60q in %s; %s", key.text, n.label, Suggest(key.text, known))
		}
	}
	return n
}

// Get returns the value of a mapping's key, or nil.
func (n *Node) Get(name string) *Node {
	for key, value := range n.Pairs() {
		if key.text == name {
			return value
		}
	}
	return nil
}

// Need is Get for a key that must be there.
func (n *Node) Need(name string) *Node {
	value := n.Get(name)
	if n != nil && value == nil {
		n.Errorf("%s needs the key %q", n.label, name)
	}
	return value
}

// Value returns the node as a field's value. An unquoted scalar is a number or
// a bool if it is one in JSON.
func (n *Node) Value() space.Value {
	switch {
	case n == nil || n.shape == null:
		return space.Value{}
	case n.shape == list:
		items := make([]space.Value, len(n.items))
		for i, item := range n.items {
			items[i] = item.Value()
		}
		return space.List(items...)
	case n.shape == mapping:
		var fields []space.Field
		for key, value := range n.Pairs() {
			fields = append(fields, space.F(key.text, value.Value()))
		}
		return space.Map(space.NewFields(fields...))
	}
	if v, err := space.ParseJSON([]byte(n.text)); n.plain && err == nil && (v.IsNumber() || v.Kind() == space.KindBool) {
		return v
	}
	return space.String(n.text)
}

// Suggest returns the end of a message about a word that is not among known:
// the likeliest meaning, or else all of them.
func Suggest(word string, known []string) string {
	best, bestScore := "", 0.8
	for _, candidate := range known {
		if score := smetrics.JaroWinkler(strings.ToLower(word), strings.ToLower(candidate), 0.7, 4); score > bestScore {
			best, bestScore = candidate, score
		}
	}
	if best != "" {
		return "did you mean " + best + "?"
	}
	return "use one of: " + strings.Join(known, ", ")
}
