package space

import (
	"encoding/binary"
	"math"
)

// Fields stay encoded as msgpack from the writer to the reader, and matching
// looks values up in place. General decoders allocate for each value and trust
// claimed lengths, so the subset that values need is read here.

const (
	codeFixMap    = 0x80
	codeFixList   = 0x90
	codeFixString = 0xa0
	codeNull      = 0xc0
	codeFalse     = 0xc2
	codeTrue      = 0xc3
	codeBytes8    = 0xc4
	codeBytes16   = 0xc5
	codeBytes32   = 0xc6
	codeExt8      = 0xc7
	codeFloat64   = 0xcb
	codeInt8      = 0xd0
	codeInt16     = 0xd1
	codeInt32     = 0xd2
	codeInt64     = 0xd3
	codeString8   = 0xd9
	codeString16  = 0xda
	codeString32  = 0xdb
	codeList16    = 0xdc
	codeList32    = 0xdd
	codeMap16     = 0xde
	codeMap32     = 0xdf
	codeFixMinus  = 0xe0

	timePrefix = "\xc7\x0c\xff" // the 96-bit timestamp extension
	emptyMap   = "\x80"
)

// sizedCodes gives, for each code that a big-endian number follows, the kind
// of value and the width of that number.
var sizedCodes = [256]struct {
	kind  Kind
	width uint8
}{
	codeBytes8: {KindBytes, 1}, codeBytes16: {KindBytes, 2}, codeBytes32: {KindBytes, 4},
	codeString8: {KindString, 1}, codeString16: {KindString, 2}, codeString32: {KindString, 4},
	codeInt8: {KindInt, 1}, codeInt16: {KindInt, 2}, codeInt32: {KindInt, 4}, codeInt64: {KindInt, 8},
	codeList16: {KindList, 2}, codeList32: {KindList, 4},
	codeMap16: {KindMap, 2}, codeMap32: {KindMap, 4},
	codeFloat64: {KindFloat, 8},
}

// readToken reads a scalar, or the header of a list or map with its length in
// bits. It returns the number of bytes read: 0 if s is malformed.
func readToken(s string) (Value, int) {
	if s == "" {
		return Value{}, 0
	}
	switch code := s[0]; {
	case code >= codeFixString && code < codeNull:
		return readText(KindString, s, 1, uint64(code-codeFixString))
	case code < codeFixMap || code >= codeFixMinus:
		return Int(int64(int8(code))), 1
	case code < codeFixList:
		return Value{kind: KindMap, bits: uint64(code - codeFixMap)}, 1
	case code < codeFixString:
		return Value{kind: KindList, bits: uint64(code - codeFixList)}, 1
	case code == codeNull:
		return Value{}, 1
	case code == codeFalse || code == codeTrue:
		return Bool(code == codeTrue), 1
	case code == codeExt8:
		if len(s) < 15 || s[:3] != timePrefix || bigEndian(s[3:7]) >= 1e9 {
			return Value{}, 0
		}
		return Value{kind: KindTime, nsec: uint32(bigEndian(s[3:7])), bits: bigEndian(s[7:15])}, 15
	}
	sized := sizedCodes[s[0]]
	size := 1 + int(sized.width)
	if sized.width == 0 || len(s) < size {
		return Value{}, 0
	}
	n := bigEndian(s[1:size])
	switch sized.kind {
	case KindString, KindBytes:
		return readText(sized.kind, s, size, n)
	case KindInt:
		unused := 64 - 8*sized.width
		return Int(int64(n<<unused) >> unused), size
	default:
		return Value{kind: sized.kind, bits: n}, size
	}
}

func readText(kind Kind, s string, start int, length uint64) (Value, int) {
	if length > uint64(len(s)-start) {
		return Value{}, 0
	}
	end := start + int(length)
	return Value{kind: kind, text: s[start:end]}, end
}

func bigEndian(s string) (n uint64) {
	for i := range len(s) {
		n = n<<8 | uint64(s[i])
	}
	return n
}

// childCount returns how many values follow a token as its contents.
func childCount(token Value) uint64 {
	switch token.kind {
	case KindList:
		return token.bits
	case KindMap:
		return 2 * token.bits
	default:
		return 0
	}
}

// readValue splits the first value off well-formed msgpack.
func readValue(s string) (v Value, rest string) {
	v, end := readToken(s)
	if v.kind < KindList {
		return v, s[end:]
	}
	for pending := childCount(v); pending > 0; pending-- {
		token, size := readToken(s[end:])
		pending += childCount(token)
		end += size
	}
	return Value{kind: v.kind, text: s[:end]}, s[end:]
}

// readName splits a field's name off well-formed msgpack.
func readName(s string) (name, rest string) {
	if end := 1 + int(s[0]-codeFixString); s[0] < codeNull { // nearly all are short
		return s[1:end], s[end:]
	}
	token, size := readToken(s)
	return token.text, s[size:]
}

// children returns what follows the header of a well-formed list or map.
func children(s string) string {
	_, size := readToken(s)
	return s[size:]
}

// checkValue validates the first value in s, which may nest depth deep.
func checkValue(s string, depth int) (rest string, err error) {
	token, size := readToken(s)
	if size == 0 {
		return "", ErrInvalid.Errorf("malformed value encoding")
	}
	if token.kind >= KindList && depth == 0 {
		return "", errTooDeep()
	}
	rest = s[size:]
	for i := range childCount(token) {
		if token.kind == KindMap && i%2 == 0 {
			name, size := readToken(rest)
			if name.kind != KindString {
				return "", ErrInvalid.Errorf("a field's name must be a string")
			}
			rest = rest[size:]
		} else if rest, err = checkValue(rest, depth-1); err != nil {
			return "", err
		}
	}
	return rest, nil
}

func errTooDeep() error {
	return ErrTooLarge.Errorf("values nest deeper than the limit of %d", MaxDepth)
}

// DecodeValue validates the result of AppendEncoded and returns its value,
// which shares memory with encoded.
func DecodeValue(encoded string) (Value, error) {
	rest, err := checkValue(encoded, MaxDepth)
	if err != nil {
		return Value{}, err
	} else if rest != "" {
		return Value{}, ErrInvalid.Errorf("%d bytes follow an encoded value", len(rest))
	}
	v, _ := readToken(encoded)
	if v.kind >= KindList {
		v = Value{kind: v.kind, text: encoded}
	}
	return v, nil
}

// AppendEncoded appends the value as msgpack.
func (v Value) AppendEncoded(b []byte) []byte {
	switch v.kind {
	case KindNull:
		return append(b, codeNull)
	case KindBool:
		return append(b, codeFalse+byte(v.bits))
	case KindInt:
		return appendInt(b, int64(v.bits))
	case KindFloat:
		return binary.BigEndian.AppendUint64(append(b, codeFloat64), v.bits)
	case KindString:
		return appendString(b, v.text)
	case KindBytes:
		return append(appendTextHeader(b, codeBytes8, len(v.text)), v.text...)
	case KindTime:
		b = binary.BigEndian.AppendUint32(append(b, timePrefix...), v.nsec)
		return binary.BigEndian.AppendUint64(b, v.bits)
	default:
		return append(b, v.text...)
	}
}

func appendInt(b []byte, i int64) []byte {
	switch {
	case i >= -32 && i <= math.MaxInt8:
		return append(b, byte(i))
	case i == int64(int16(i)):
		return binary.BigEndian.AppendUint16(append(b, codeInt16), uint16(i))
	case i == int64(int32(i)):
		return binary.BigEndian.AppendUint32(append(b, codeInt32), uint32(i))
	default:
		return binary.BigEndian.AppendUint64(append(b, codeInt64), uint64(i))
	}
}

func appendString(b []byte, s string) []byte {
	if len(s) < 32 {
		return append(append(b, codeFixString+byte(len(s))), s...)
	}
	return append(appendTextHeader(b, codeString8, len(s)), s...)
}

func appendTextHeader(b []byte, code8 byte, n int) []byte {
	if n <= math.MaxUint8 {
		return append(b, code8, byte(n))
	}
	return appendWideHeader(b, code8+1, n)
}

func appendListHeader(b []byte, n int) []byte {
	if n < 16 {
		return append(b, codeFixList+byte(n))
	}
	return appendWideHeader(b, codeList16, n)
}

func appendMapHeader(b []byte, n int) []byte {
	if n < 16 {
		return append(b, codeFixMap+byte(n))
	}
	return appendWideHeader(b, codeMap16, n)
}

func appendWideHeader(b []byte, code16 byte, n int) []byte {
	if n <= math.MaxUint16 {
		return binary.BigEndian.AppendUint16(append(b, code16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(b, code16+1), uint32(n))
}

// patchHeader fills in the one byte at b[at] that was reserved for a header
// before the length was known, making room if the header is longer.
func patchHeader(b []byte, at int, kind Kind, n int) []byte {
	header := make([]byte, 0, 5)
	if kind == KindMap {
		header = appendMapHeader(header, n)
	} else {
		header = appendListHeader(header, n)
	}
	if len(header) > 1 {
		b = append(b, header[1:]...)
		copy(b[at+len(header):], b[at+1:])
	}
	copy(b[at:], header)
	return b
}
