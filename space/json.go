package space

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendJSON appends the value as JSON. Bytes become base64 and times RFC 3339.
// NaN and the infinities, which JSON lacks, become strings.
func (v Value) AppendJSON(b []byte) []byte {
	switch v.kind {
	case KindBool:
		return strconv.AppendBool(b, v.Bool())
	case KindInt:
		return strconv.AppendInt(b, v.Int(), 10)
	case KindFloat:
		return appendJSONFloat(b, v.Float())
	case KindString:
		return appendJSONString(b, v.text)
	case KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), []byte(v.text)), '"')
	case KindTime:
		return append(v.Time().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
	case KindList:
		b = append(b, '[')
		for item := range v.Items() {
			b = append(item.AppendJSON(b), ',')
		}
		return append(bytes.TrimSuffix(b, []byte{','}), ']')
	case KindMap:
		b = append(b, '{')
		for name, field := range v.Fields().All() {
			b = append(field.AppendJSON(append(appendJSONString(b, name), ':')), ',')
		}
		return append(bytes.TrimSuffix(b, []byte{','}), '}')
	default:
		return append(b, "null"...)
	}
}

func appendJSONFloat(b []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return appendJSONString(b, strconv.FormatFloat(f, 'g', -1, 64))
	case size >= 1<<53 || size != 0 && size < 1e-6: // plain digits this large would read back as another int
		return strconv.AppendFloat(b, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(b, f, 'f', -1, 64)
	}
}

func appendJSONString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // fails only to say that it replaced invalid UTF-8
	return b
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = ParseJSON(data)
	return err
}

// MarshalJSON implements json.Marshaler.
func (f Fields) MarshalJSON() ([]byte, error) { return Map(f).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (f *Fields) UnmarshalJSON(data []byte) error {
	v, err := ParseJSON(data)
	if err == nil && v.kind != KindMap && v.kind != KindNull {
		err = ErrInvalid.Errorf("fields must be a JSON object, not %s", v.kind)
	}
	*f = v.Fields()
	return err
}

// ParseJSON reads one JSON value. Integers stay exact: one that does not fit
// an int64 is refused, and so is an object that repeats a name.
func ParseJSON(data []byte) (Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	v, err := readJSON(dec, MaxDepth)
	if errors.Is(err, io.EOF) {
		return Value{}, ErrInvalid.Errorf("malformed JSON: there is no value")
	} else if err != nil {
		return Value{}, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return Value{}, ErrInvalid.Errorf("malformed JSON: text follows the value")
	}
	return v, nil
}

func readJSON(dec *jsontext.Decoder, depth int) (Value, error) {
	b, err := transcodeJSON(make([]byte, 0, scratchSize), dec, depth)
	if err != nil {
		return Value{}, jsonError(err)
	}
	v, _ := readValue(string(b))
	return v, nil
}

func jsonError(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if syntax.JSONPointer != "" {
			return ErrInvalid.Errorf("malformed JSON: %v, at %.80s", syntax.Err, syntax.JSONPointer)
		}
		return ErrInvalid.Errorf("malformed JSON: %v", syntax.Err)
	}
	return err
}

// transcodeJSON appends dec's next value to b as msgpack.
func transcodeJSON(b []byte, dec *jsontext.Decoder, depth int) ([]byte, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return appendString(b, token.String()), nil
	case 't', 'f':
		return Bool(token.Bool()).AppendEncoded(b), nil
	case '0':
		number, err := parseJSONNumber(token.String())
		return number.AppendEncoded(b), err
	case '[', '{':
		return transcodeJSONContainer(b, dec, token.Kind() == '{', depth)
	default:
		return append(b, codeNull), nil
	}
}

func transcodeJSONContainer(b []byte, dec *jsontext.Decoder, isMap bool, depth int) (_ []byte, err error) {
	if depth == 0 {
		return nil, errTooDeep()
	}
	at, n := len(b), 0
	b = append(b, 0)
	for ; dec.PeekKind() != ']' && dec.PeekKind() != '}'; n++ {
		if b, err = transcodeJSON(b, dec, depth-1); err != nil {
			return nil, err
		} else if len(b) > MaxCommandSize {
			return nil, ErrTooLarge.Errorf("a JSON value is far over the limit of 1 MiB for an entry")
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	if isMap {
		return patchHeader(b, at, KindMap, n/2), nil
	}
	return patchHeader(b, at, KindList, n), nil
}

func parseJSONNumber(text string) (Value, error) {
	if !bytes.ContainsAny([]byte(text), ".eE") {
		i, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return Value{}, ErrInvalid.Errorf("the integer %.40s does not fit in 64 bits; quote it to keep it as text", text)
		}
		return Int(i), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Value{}, ErrInvalid.Errorf("the number %.40s is too large for a float", text)
	}
	return Float(f), nil
}
