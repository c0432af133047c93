package space

import (
	"iter"
	"slices"
	"strings"
)

// Fields are an entry's named values, in the order in which they were first
// set. They are immutable, so copies share memory. The zero value is empty.
type Fields struct {
	encoded string // a well-formed msgpack map, or "" if that is empty
}

// A Field is one named value.
type Field struct {
	Name  string
	Value Value
}

// scratchSize is enough to build a usual entry on the stack.
const scratchSize = 512

// NewFields returns the given fields. Of two with one name, the later wins.
func NewFields(fields ...Field) Fields {
	b := append(make([]byte, 0, scratchSize), 0)
	last := lastByName(fields)
	n := 0
	for i, f := range fields {
		if last.find(f.Name) == i {
			b = f.Value.AppendEncoded(appendString(b, f.Name))
			n++
		}
	}
	return fieldsOf(string(patchHeader(b, 0, KindMap, n)))
}

// DecodeFields validates the result of Encoded and returns its fields, which
// share memory with encoded.
func DecodeFields(encoded string) (Fields, error) {
	v, err := DecodeValue(encoded)
	if err == nil && v.kind != KindMap {
		err = ErrInvalid.Errorf("fields must be a map, not %s", v.kind)
	}
	return v.Fields(), err
}

func fieldsOf(encoded string) Fields {
	if encoded == emptyMap {
		return Fields{}
	}
	return Fields{encoded}
}

// Encoded returns the fields as a msgpack map.
func (f Fields) Encoded() string {
	if f.encoded == "" {
		return emptyMap
	}
	return f.encoded
}

// Size returns the length of the encoding, to which MaxEntrySize applies.
func (f Fields) Size() int { return len(f.Encoded()) }

// Len returns the number of fields.
func (f Fields) Len() int { return Map(f).Len() }

// Clone returns fields that do not keep a larger buffer alive.
func (f Fields) Clone() Fields { return Fields{strings.Clone(f.encoded)} }

// All iterates over the names and values.
func (f Fields) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for rest := children(f.encoded); rest != ""; {
			name, encoded := readName(rest)
			var value Value
			if value, rest = readValue(encoded); !yield(name, value) {
				return
			}
		}
	}
}

// Lookup returns the field of exactly this name, and whether there is one.
func (f Fields) Lookup(name string) (Value, bool) {
	for candidate, value := range f.All() {
		if candidate == name {
			return value, true
		}
	}
	return Value{}, false
}

// Get returns the field at path, or null. Unless a field has that very name,
// "a.b" is the field b of the map a.
func (f Fields) Get(path string) Value {
	value, ok := f.Lookup(path)
	if ok {
		return value
	}
	if outer, inner, nested := strings.Cut(path, "."); nested {
		if value, _ = f.Lookup(outer); value.kind == KindMap {
			return value.Fields().Get(inner)
		}
	}
	return Value{}
}

// With returns the fields with one of them set.
func (f Fields) With(name string, value Value) Fields { return f.merge([]Field{{name, value}}) }

// Merge returns the fields with all those of patch set.
func (f Fields) Merge(patch Fields) Fields {
	if patch.encoded == "" {
		return f
	}
	return f.merge(patch.appendTo(make([]Field, 0, 8)))
}

func (f Fields) merge(patch []Field) Fields {
	b := append(make([]byte, 0, scratchSize), 0)
	byName := lastByName(patch)
	merged := make([]bool, len(patch))
	n := 0
	for name, value := range f.All() {
		if i := byName.find(name); i >= 0 {
			value, merged[i] = patch[i].Value, true
		}
		b = value.AppendEncoded(appendString(b, name))
		n++
	}
	for i, field := range patch {
		if !merged[i] {
			b = field.Value.AppendEncoded(appendString(b, field.Name))
			n++
		}
	}
	return fieldsOf(string(patchHeader(b, 0, KindMap, n)))
}

// Without returns the fields less the named ones.
func (f Fields) Without(names ...string) Fields {
	return NewFields(slices.DeleteFunc(f.appendTo(nil), func(field Field) bool {
		return slices.Contains(names, field.Name)
	})...)
}

// String returns the fields as a JSON object.
func (f Fields) String() string { return Map(f).String() }

func (f Fields) appendTo(list []Field) []Field {
	for name, value := range f.All() {
		list = append(list, Field{name, value})
	}
	return list
}

func (f Fields) sorted() []Field {
	list := f.appendTo(nil)
	slices.SortStableFunc(list, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return list
}

// A fieldFinder finds the last field of a name: by scanning a short list, and
// through a map where scanning for every field would be quadratic.
type fieldFinder struct {
	fields []Field
	byName map[string]int
}

func lastByName(fields []Field) fieldFinder {
	finder := fieldFinder{fields: fields}
	if len(fields) > 16 {
		finder.byName = make(map[string]int, len(fields))
		for i, f := range fields {
			finder.byName[strings.Clone(f.Name)] = i // cloned so that short lists stay on the stack
		}
	}
	return finder
}

func (f fieldFinder) find(name string) int {
	if f.byName != nil {
		if i, ok := f.byName[name]; ok {
			return i
		}
		return -1
	}
	i := len(f.fields) - 1
	for i >= 0 && f.fields[i].Name != name {
		i--
	}
	return i
}
