package space

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// Decode stores the fields in the struct or map that target points to, named
// as Marshal names them. Fields that a struct lacks are skipped. A value that
// does not fit its field is an error, never truncated; the other fields are
// still decoded.
func (f Fields) Decode(target any) error { return Map(f).Decode(target) }

// Decode stores the value in what target points to, as Fields.Decode does.
func (v Value) Decode(target any) error {
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return ErrInvalid.Errorf("cannot decode into %T: pass a pointer", target)
	}
	return v.decode(pointer.Elem())
}

func (v Value) decode(to reflect.Value) error {
	whole, isWhole := v.ExactInt()
	switch t := to.Type(); {
	case v.kind == KindNull:
		to.SetZero()
	case t.Kind() == reflect.String && v.kind == KindString:
		to.SetString(v.text)
	case t.Kind() == reflect.Bool && v.kind == KindBool:
		to.SetBool(v.Bool())
	case isWhole && to.CanInt() && !to.OverflowInt(whole):
		to.SetInt(whole)
	case isWhole && to.CanUint() && whole >= 0 && !to.OverflowUint(uint64(whole)):
		to.SetUint(uint64(whole))
	case v.IsNumber() && to.CanFloat() && !to.OverflowFloat(v.Float()) && v.Equal(Float(v.Float())):
		to.SetFloat(v.Float())
	case t == valueType:
		to.Set(reflect.ValueOf(v))
	case t == fieldsType && v.kind == KindMap:
		to.Set(reflect.ValueOf(v.Fields()))
	case t == timeType:
		return v.decodeAs(KindTime, to, func(v Value) { to.Set(reflect.ValueOf(v.Time())) })
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return v.decodeAs(KindBytes, to, func(v Value) { to.SetBytes([]byte(v.text)) })
	case v.kind == KindString && storedAsText(t):
		if target, _ := reflect.TypeAssert[textual](to.Addr()); target.UnmarshalText([]byte(v.text)) != nil {
			return v.misfit(to)
		}
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		to.Set(reflect.ValueOf(v.Any()))
	case t.Kind() == reflect.Pointer:
		to.Set(reflect.New(t.Elem()))
		return v.decode(to.Elem())
	case v.kind == KindList && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array && t.Len() == v.Len()):
		return v.decodeList(to)
	case v.kind == KindMap && t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return v.Fields().decodeMap(to)
	case v.kind == KindMap && t.Kind() == reflect.Struct && !opaque(t):
		return v.Fields().decodeStruct(to)
	default:
		return v.misfit(to)
	}
	return nil
}

// decodeAs also accepts the text that JSON makes of a time or of bytes.
func (v Value) decodeAs(kind Kind, to reflect.Value, set func(Value)) error {
	converted, ok := v.convert(kind)
	if !ok {
		return v.misfit(to)
	}
	set(converted)
	return nil
}

func (v Value) misfit(to reflect.Value) error {
	return ErrInvalid.Errorf("the %s %.40s does not fit a Go %s", v.kind, v, to.Type())
}

func (v Value) decodeList(to reflect.Value) error {
	if to.Kind() == reflect.Slice {
		to.SetZero()
		to.Grow(v.Len())
		to.SetLen(v.Len())
	}
	i := 0
	for item := range v.Items() {
		if err := item.decode(to.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		i++
	}
	return nil
}

func (f Fields) decodeMap(to reflect.Value) error {
	to.Set(reflect.MakeMapWithSize(to.Type(), f.Len()))
	for name, value := range f.All() {
		item := reflect.New(to.Type().Elem()).Elem()
		if err := value.decode(item); err != nil {
			return fmt.Errorf("field %s: %w", name, err)
		}
		to.SetMapIndex(reflect.ValueOf(name).Convert(to.Type().Key()), item)
	}
	return nil
}

func (f Fields) decodeStruct(to reflect.Value) (first error) {
	fields := structFields(to.Type())
	for name, value := range f.All() {
		i := slices.IndexFunc(fields, func(f structField) bool { return f.name == name })
		if i < 0 {
			continue
		}
		if err := value.decode(to.FieldByIndex(fields[i].index)); err != nil && first == nil {
			first = fmt.Errorf("field %s: %w", name, err)
		}
	}
	return first
}

// convert returns v as a value of the given kind, where nothing is lost.
func (v Value) convert(kind Kind) (Value, bool) {
	switch {
	case v.kind == kind, kind == KindFloat && v.kind == KindInt:
		return v, true
	case kind == KindInt:
		i, ok := v.ExactInt()
		return Int(i), ok
	case kind == KindTime && v.kind == KindString:
		t, err := time.Parse(time.RFC3339Nano, v.text)
		return Time(t), err == nil
	case kind == KindBytes && v.kind == KindString:
		b, err := base64.StdEncoding.DecodeString(v.text)
		return Bytes(b), err == nil
	default:
		return v, false
	}
}
