package space

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Marshal returns the fields of a struct, or of a map with string keys.
//
// A struct field is named by its `space` tag, else by its `json` tag, else by
// its Go name with the leading capitals lowered: CustomerID is customerID and
// URL is url. The tag "-" skips a field, and the option omitempty skips its
// zero value. Fields of embedded structs are promoted. Nil pointers and the
// zero time are null. An array, or a struct without exported fields, is stored
// as text if it can marshal itself so, as a UUID, netip.Addr and big.Int can.
func Marshal(v any) (Fields, error) {
	value, err := ValueOf(v)
	if err == nil && value.kind != KindMap {
		err = ErrInvalid.Errorf("an entry must be a struct or a map, not %T", v)
	}
	return value.Fields(), err
}

// ValueOf converts any Go value that Marshal accepts as a field.
func ValueOf(v any) (Value, error) {
	switch v := v.(type) {
	case Value:
		return v, nil
	case string:
		return String(v), nil
	case []byte:
		return Bytes(v), nil
	case int:
		return Int(int64(v)), nil
	case int64:
		return Int(v), nil
	case float64:
		return Float(v), nil
	case bool:
		return Bool(v), nil
	}
	e, _ := encoders.Get().(*encoder)
	defer e.recycle()
	if err := e.encode(reflect.ValueOf(v), MaxDepth); err != nil {
		return Value{}, err
	}
	value, _ := readValue(string(e.b))
	return value, nil
}

var (
	valueType  = reflect.TypeFor[Value]()
	fieldsType = reflect.TypeFor[Fields]()
	timeType   = reflect.TypeFor[time.Time]()
)

type encoder struct {
	b        []byte
	pointers int // followed in a row: a cycle of them nests nothing
	// sparse leaves out the zero fields of the outermost struct.
	sparse bool
}

var encoders = sync.Pool{New: func() any { return &encoder{b: make([]byte, 0, scratchSize)} }}

func (e *encoder) recycle() {
	if e.b = e.b[:0]; cap(e.b) <= MaxEntrySize {
		encoders.Put(e)
	}
}

func (e *encoder) put(v Value) error {
	e.b = v.AppendEncoded(e.b)
	return nil
}

func (e *encoder) encode(v reflect.Value, depth int) error {
	for e.pointers = 0; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; v = v.Elem() {
		if e.pointers++; e.pointers > MaxDepth {
			return errTooDeep()
		}
	}
	switch {
	case !v.IsValid():
		return e.put(Value{})
	case v.Kind() == reflect.String:
		return e.put(String(v.String()))
	case v.Kind() == reflect.Bool:
		return e.put(Bool(v.Bool()))
	case v.CanInt():
		return e.put(Int(v.Int()))
	case v.CanUint():
		if v.Uint() > math.MaxInt64 {
			return ErrInvalid.Errorf("%d does not fit in an int64", v.Uint())
		}
		return e.put(Int(int64(v.Uint())))
	case v.CanFloat():
		return e.put(Float(v.Float()))
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		e.b = append(appendTextHeader(e.b, codeBytes8, v.Len()), v.Bytes()...)
		return nil
	case v.Type() == valueType:
		value, _ := reflect.TypeAssert[Value](v)
		return e.put(value)
	case v.Type() == fieldsType:
		fields, _ := reflect.TypeAssert[Fields](v)
		return e.put(Map(fields))
	case v.Type() == timeType:
		if t, _ := reflect.TypeAssert[time.Time](v); !t.IsZero() {
			return e.put(Time(t))
		}
		return e.put(Value{})
	case v.Kind() == reflect.Struct && depth > 0 && !opaque(v.Type()):
		return e.encodeStruct(v, depth-1)
	case storedAsText(v.Type()):
		return e.encodeText(v)
	case depth == 0:
		return errTooDeep()
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		return e.encodeList(v, depth-1)
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return e.encodeMap(v, depth-1)
	case v.Kind() == reflect.Struct:
		return ErrInvalid.Errorf("a %s cannot be stored: it has no exported fields", v.Type())
	default:
		return ErrInvalid.Errorf("a %s cannot be stored", v.Type())
	}
}

func (e *encoder) encodeText(v reflect.Value) error {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](pointer)
	text, err := marshaler.MarshalText()
	if err != nil {
		return ErrInvalid.Errorf("a %s cannot be stored: %v", v.Type(), err)
	}
	return e.put(String(string(text)))
}

func (e *encoder) encodeList(v reflect.Value, depth int) error {
	e.b = appendListHeader(e.b, v.Len())
	for i := range v.Len() {
		if err := e.encode(v.Index(i), depth); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) encodeMap(v reflect.Value, depth int) error {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	e.b = appendMapHeader(e.b, len(keys))
	for _, key := range keys {
		if err := e.encodeField(key.String(), v.MapIndex(key), depth); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) encodeStruct(v reflect.Value, depth int) error {
	at, n := len(e.b), 0
	e.b = append(e.b, 0)
	for _, f := range structFields(v.Type()) {
		field := v.FieldByIndex(f.index)
		if f.ambiguous {
			return ErrInvalid.Errorf("a %s cannot be stored: two of its fields are named %s; give one a `space` tag", v.Type(), f.name)
		} else if (f.omitEmpty || e.sparse && at == 0) && field.IsZero() {
			continue
		}
		if err := e.encodeField(f.name, field, depth); err != nil {
			return err
		}
		n++
	}
	e.b = patchHeader(e.b, at, KindMap, n)
	return nil
}

func (e *encoder) encodeField(name string, v reflect.Value, depth int) error {
	e.b = appendString(e.b, name)
	err := e.encode(v, depth)
	if err != nil && depth == MaxDepth-1 {
		return fmt.Errorf("field %s: %w", name, err)
	}
	return err
}
