// Package collection keeps active collections: lists and maps that follow a
// stream of entries, within limits of size and age, and that can be watched.
//
// A collection's items are entries, and its worker is their only writer. It
// commits them together with its place in the stream, so each entry counts
// once. A derived collection stores nothing: it is a condition on its parent.
package collection

import (
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
)

// DefaultMaxItems limits a list that sets neither MaxItems nor MaxAge.
const DefaultMaxItems = 10_000

// A Definition says what a collection holds. An entry passes through When,
// Aggregate, Key and Edit, in that order.
type Definition struct {
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	// Parent makes the collection a derived one, of the items for which Where
	// holds. Nothing else is then set.
	Parent string `json:"parent,omitempty"`
	Where  string `json:"where,omitempty"`

	When      string     `json:"when,omitempty"`
	Aggregate *Aggregate `json:"aggregate,omitempty"`
	// Key makes the collection a map, keyed by the values of these expressions.
	Key      []string     `json:"key,omitempty"`
	Edit     Edit         `json:"edit,omitzero"`
	Maintain *Maintenance `json:"maintain,omitempty"`
	// MaxItems and MaxAge drop the items that have gone longest without an
	// entry. Zero is no limit.
	MaxItems int            `json:"maxItems,omitempty"`
	MaxAge   space.Duration `json:"maxAge,omitempty"`
	// WarnAbove is the size beyond which status shows a warning.
	WarnAbove int `json:"warnAbove,omitempty"`
}

// EntryType implements space.Typed.
func (Definition) EntryType() string { return "space.Collection" }

// An Edit sets fields of an item, and then removes it if a condition holds.
type Edit struct {
	Set    []worker.Assignment `json:"set,omitempty"`
	Remove string              `json:"remove,omitempty"`
}

// Maintenance edits every item at an interval.
type Maintenance struct {
	Every space.Duration `json:"every"`
	Edit
}

// An Aggregate folds the entries of each interval into one item for each group.
type Aggregate struct {
	Every space.Duration `json:"every"`
	// By names the fields that the entries of a group share.
	By    []string `json:"by,omitempty"`
	Folds []Fold   `json:"folds"`
}

// A Fold gives a field the value of a function, such as avg, over the values
// that an expression has in a group.
type Fold struct {
	Field    string `json:"field"`
	Function string `json:"function"`
	Expr     string `json:"expr,omitempty"`
}

// itemType returns the type of the entries that hold a collection's items.
func itemType(name string) string { return "space.Collection/" + name }

// Key returns the text that stands for a key in Item.Key. As on the command
// line, 123 and "123" are one key. It reports false if a part is null, or if
// there is none.
func Key(parts ...space.Value) (key string, ok bool) {
	if len(parts) == 0 {
		return "", false
	}
	texts := make([]space.Value, len(parts))
	for i, part := range parts {
		if part.IsNull() {
			return "", false
		} else if whole, isWhole := part.ExactInt(); isWhole {
			part = space.Int(whole)
		}
		if texts[i] = part; part.Kind() != space.KindString {
			texts[i] = space.String(part.String())
		}
	}
	if key = texts[0].Text(); len(texts) > 1 || key == "" || strings.HasPrefix(key, "[") {
		key = space.List(texts...).String()
	}
	if len(key) > space.MaxNameSize {
		key = "[sha256:" + space.Digest(key) + "]"
	}
	return key, true
}
