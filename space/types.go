package space

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// MaxSupertypes limits the chain of types that one type extends. A declaration
// that would make a longer one is refused with ErrTooLarge.
const MaxSupertypes = 32

// A Type declares what entries of one type hold. Types need no declaration; a
// declared one is checked at each write and update. Fields that it does not
// list are allowed.
type Type struct {
	Name string
	// Extends names the supertype, whose declaration also applies.
	Extends  string      `space:",omitempty"`
	Fields   []FieldType `space:",omitempty"`
	Required []string    `space:",omitempty"`
	// Key and Unique name the fields that give an entry its key and its
	// unique value, and TTL is its lease, where the write gives none.
	Key    string        `space:",omitempty"`
	Unique string        `space:",omitempty"`
	TTL    time.Duration `space:",omitempty"`
}

// A Stay has the Clock of a type's entries tell since when a field has had its
// value: an update from outside a claim that leaves the field alone keeps it.
type Stay struct{ Name, Type, Field string }

// EntryType implements Typed.
func (Stay) EntryType() string { return StayEntries }

// A FieldType declares one field, which may always be null unless required.
type FieldType struct {
	Name string
	// Kind is KindNull for a field of any kind. A float may also be an int.
	Kind Kind
	// Enum lists the values that a string may have. If empty, any will do.
	Enum []string `space:",omitempty"`
}

// EntryType implements Typed: declarations are entries.
func (Type) EntryType() string { return TypeEntries }

// Field returns the declaration of a field. It is zero if there is none, or
// if t is nil.
func (t *Type) Field(name string) FieldType {
	if t != nil {
		for _, f := range t.Fields {
			if f.Name == name {
				return f
			}
		}
	}
	return FieldType{}
}

// Inherit returns t with all that it takes from its supertype.
func (t Type) Inherit(super Type) Type {
	t.Fields = slices.Concat(super.Fields, t.Fields)
	t.Required = slices.Concat(super.Required, t.Required)
	t.Key, t.Unique, t.TTL = cmp.Or(t.Key, super.Key), cmp.Or(t.Unique, super.Unique), cmp.Or(t.TTL, super.TTL)
	return t
}

// Conform checks fields against the declaration. In its result, text given for
// a time or for bytes, and a whole float given for an int, are converted.
func (t *Type) Conform(fields Fields) (Fields, error) {
	for _, name := range t.Required {
		if fields.Get(name).IsNull() {
			return Fields{}, ErrInvalid.Errorf("%s needs the field %s", t.Name, name)
		}
	}
	var conversions []Field
	for name, value := range fields.All() {
		for i := range t.Fields { // a supertype may declare the field too
			if f := &t.Fields[i]; f.Name == name && f.Kind != KindNull && !value.IsNull() {
				if converted, err := t.conformField(f, value); err != nil {
					return Fields{}, err
				} else if converted != value {
					conversions = append(conversions, Field{name, converted})
				}
			}
		}
	}
	if len(conversions) == 0 {
		return fields, nil
	}
	return fields.Merge(NewFields(conversions...)), nil
}

func (t *Type) conformField(f *FieldType, value Value) (Value, error) {
	converted, ok := value.convert(f.Kind)
	if len(f.Enum) > 0 && !slices.Contains(f.Enum, value.Text()) {
		return value, ErrInvalid.Errorf("field %s of %s must be one of %s, not %.40s", f.Name, t.Name, strings.Join(f.Enum, ", "), value)
	} else if !ok {
		return value, ErrInvalid.Errorf("field %s of %s must be %s, not %.40s", f.Name, t.Name, f.Kind.described(), value)
	}
	return converted, nil
}

func (k Kind) described() string {
	switch k {
	case KindInt:
		return "an int"
	case KindBytes:
		return "bytes in base64"
	case KindTime:
		return "a time in RFC 3339"
	default:
		return "a " + k.String()
	}
}

// Declare declares types, replacing earlier declarations of the same names.
// Entries that are already stored are not checked again.
func Declare(ctx context.Context, s Space, types ...Type) error {
	cmd := Command{Platform: true}
	for _, t := range types {
		op, err := Put(t.Name, t)
		if err != nil {
			return err
		}
		cmd.Ops = append(cmd.Ops, op)
	}
	_, err := s.Do(ctx, cmd)
	return err
}

// LookupType returns a type's declaration with all that it inherits, or nil.
func LookupType(ctx context.Context, s Space, name string) (*Type, error) {
	var resolved *Type
	for range MaxSupertypes + 1 {
		if name == "" {
			break
		}
		found, err := ReadAll[Type](ctx, s, WithUnique(name))
		if err != nil || len(found) == 0 {
			return resolved, err
		}
		t := found[0].Value
		if name = t.Extends; resolved != nil {
			t = resolved.Inherit(t)
		}
		resolved = &t
	}
	return resolved, nil
}
