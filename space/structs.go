package space

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
)

type structField struct {
	name      string
	index     []int
	omitEmpty bool
	// ambiguous is set if another field has the same name and depth.
	ambiguous bool
}

var structCache sync.Map // of reflect.Type to []structField

// structFields lists t's stored fields. Of two with one name, the one that is
// embedded less deeply wins.
func structFields(t reflect.Type) []structField {
	if cached, ok := structCache.Load(t); ok {
		fields, _ := cached.([]structField)
		return fields
	}
	var fields []structField
	for _, f := range promotedFields(t, nil) {
		i := slices.IndexFunc(fields, func(earlier structField) bool { return earlier.name == f.name })
		if i < 0 {
			fields = append(fields, f)
		} else if len(f.index) < len(fields[i].index) {
			fields[i] = f
		} else if len(f.index) == len(fields[i].index) {
			fields[i].ambiguous = true
		}
	}
	structCache.Store(t, fields)
	return fields
}

func promotedFields(t reflect.Type, path []int) (fields []structField) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(cmp.Or(f.Tag.Get("space"), f.Tag.Get("json")), ",")
		index := slices.Concat(path, f.Index)
		isValue := f.Type == timeType || f.Type == valueType || f.Type == fieldsType
		switch {
		case name == "-":
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && !isValue && !storedAsText(f.Type):
			fields = append(fields, promotedFields(f.Type, index)...)
		case f.IsExported():
			fields = append(fields, structField{name: cmp.Or(name, lowerInitials(f.Name)), index: index, omitEmpty: strings.Contains(options, "omit")})
		}
	}
	return fields
}

// lowerInitials turns ID into id, IDs into ids, and HTTPStatus into httpStatus.
func lowerInitials(name string) string {
	runes := []rune(name)
	for i, r := range runes {
		startsWord := i > 0 && i+1 < len(runes) && unicode.IsLower(runes[i+1]) && string(runes[i+1:]) != "s"
		if !unicode.IsUpper(r) || startsWord {
			break
		}
		runes[i] = unicode.ToLower(r)
	}
	return string(runes)
}

// opaque reports whether a struct keeps all that it has in unexported fields.
func opaque(t reflect.Type) bool {
	return len(structFields(t)) == 0 && t.NumField() > 0 && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func storedAsText(t reflect.Type) bool {
	return (t.Kind() == reflect.Array || t.Kind() == reflect.Struct && opaque(t)) && reflect.PointerTo(t).Implements(reflect.TypeFor[textual]())
}
