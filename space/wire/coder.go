// Package wire is the binary encoding of commands and replies, on connections,
// in the log and in snapshots.
//
// It is unstable: it is exported for the other packages of this module only.
package wire

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Coder either encodes or decodes. Its methods take pointers and work in
// both directions, so one function describes each layout, and the two
// directions cannot drift apart. The zero Coder encodes.
//
// After its first error a decoder reads only zeros; Finish reports the error.
type Coder struct {
	out      []byte
	in       string
	decoding bool
	err      error
}

// Encoder returns a Coder that appends to b.
func Encoder(b []byte) Coder { return Coder{out: b} }

// Decoder returns a Coder that reads data. Decoded strings and fields share
// its memory, so the caller must never change it.
func Decoder(data []byte) Coder {
	return Coder{in: unsafe.String(unsafe.SliceData(data), len(data)), decoding: true}
}

// Decoding reports whether c reads.
func (c *Coder) Decoding() bool { return c.decoding }

// Encoded returns what an encoder holds.
func (c *Coder) Encoded() []byte { return c.out }

// More reports whether a decoder has input left.
func (c *Coder) More() bool { return c.in != "" }

// Finish returns a decoder's first error. Unread input is one.
func (c *Coder) Finish() error {
	if c.More() {
		c.malformed()
	}
	return c.err
}

// Fail stops decoding with err, unless that is nil.
func (c *Coder) Fail(err error) {
	if c.err == nil && err != nil {
		c.err, c.in = err, ""
	}
}

func (c *Coder) malformed() { c.Fail(space.ErrInvalid.Errorf("malformed message")) }

func (c *Coder) readUvarint() (n uint64) {
	in := c.in
	for i := range min(len(in), binary.MaxVarintLen64) {
		n |= uint64(in[i]&0x7f) << (7 * uint(i) & 63)
		if in[i] < 0x80 {
			c.in = in[i+1:]
			return n
		}
	}
	c.malformed()
	return 0
}

// Uint codes an unsigned integer.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Coder, p *T) {
	if !c.decoding {
		c.out = binary.AppendUvarint(c.out, uint64(*p))
		return
	}
	n := c.readUvarint()
	if *p = T(n); uint64(*p) != n {
		c.malformed()
	}
}

// Int codes a signed integer.
func Int[T ~int | ~int16 | ~int32 | ~int64](c *Coder, p *T) {
	if !c.decoding {
		c.out = binary.AppendVarint(c.out, int64(*p))
		return
	}
	zigzag := c.readUvarint()
	n := int64(zigzag>>1) ^ -int64(zigzag&1)
	if *p = T(n); int64(*p) != n {
		c.malformed()
	}
}

// Flags codes up to 64 bools as one number. More can be added at the end
// without changing what earlier encodings mean.
func (c *Coder) Flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	if Uint(c, &bits); !c.decoding {
		return
	}
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
	if bits>>len(flags) != 0 {
		c.malformed()
	}
}

// Optional codes whether an optional part is present, and returns that.
func (c *Coder) Optional(present bool) bool {
	c.Flags(&present)
	return present
}

// String codes a string.
func (c *Coder) String(p *string) {
	if !c.decoding {
		c.out = append(binary.AppendUvarint(c.out, uint64(len(*p))), *p...)
		return
	}
	n := c.readUvarint()
	if n > uint64(len(c.in)) {
		c.malformed()
		n = 0
	}
	*p, c.in = c.in[:n], c.in[n:]
}

// Time codes an instant, without its zone.
func (c *Coder) Time(p *time.Time) {
	seconds, nanos := p.Unix(), uint32(p.Nanosecond())
	Int(c, &seconds)
	if Uint(c, &nanos); c.decoding {
		*p = time.Unix(seconds, int64(nanos)).UTC()
	}
}

// Fields codes fields, and validates those that it decodes.
func (c *Coder) Fields(p *space.Fields) {
	encoded := p.Encoded()
	if c.String(&encoded); c.decoding {
		var err error
		*p, err = space.DecodeFields(encoded)
		c.Fail(err)
	}
}

// Value codes a value, and validates one that it decodes.
func (c *Coder) Value(p *space.Value) {
	encoded := string(p.AppendEncoded(make([]byte, 0, 32)))
	if c.String(&encoded); c.decoding {
		var err error
		*p, err = space.DecodeValue(encoded)
		c.Fail(err)
	}
}

// Slice codes a list with code, which must use at least one byte an item. It
// refuses to decode more than limit items, and trusts no claimed length.
func Slice[T any](c *Coder, p *[]T, limit int, code func(*Coder, *T)) {
	n := uint64(len(*p))
	if Uint(c, &n); c.decoding {
		if *p = nil; n > uint64(len(c.in)) {
			c.malformed()
			return
		} else if n > uint64(limit) {
			c.Fail(space.ErrTooLarge.Errorf("a list of %d items is over the limit of %d", n, limit))
			return
		} else if n > 0 {
			*p = make([]T, n)
		}
	}
	for i := 0; i < len(*p) && c.err == nil; i++ {
		code(c, &(*p)[i])
	}
}
