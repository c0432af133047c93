package wire

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/tuplegrid/tuplegrid/space"
)

// A frame is a four-byte length, then a message of that length.
const frameHeader = 4

// Ping is the empty frame.
const Ping = "\x00\x00\x00\x00"

// A Message is something that can be sent in a frame.
type Message interface{ Code(*Coder) }

// AppendFrame appends m to b as a frame.
func AppendFrame(b []byte, m Message) []byte { return new(Coder).AppendFrame(b, m) }

// AppendFrame is the function of that name for a caller who keeps a Coder, to
// save allocating one. It leaves c empty.
func (c *Coder) AppendFrame(b []byte, m Message) []byte {
	start := len(b)
	*c = Encoder(append(b, Ping...))
	m.Code(c)
	b, *c = c.out, Coder{}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-frameHeader))
	return b
}

// ReadFrame returns the next frame's message in new memory. It refuses one of
// more than limit bytes without reading it.
func ReadFrame(r *bufio.Reader, limit int) ([]byte, error) {
	header, err := r.Peek(frameHeader)
	if err != nil {
		return nil, err
	}
	size := frameSize(header)
	if size > int64(limit) {
		return nil, space.ErrTooLarge.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	_, _ = r.Discard(frameHeader) // cannot fail after Peek
	data := make([]byte, size)
	_, err = io.ReadFull(r, data)
	return data, err
}

// frameSize returns the length of the message that starts b, or 0 if b is too
// short to say.
func frameSize(b []byte) int64 {
	if len(b) < frameHeader {
		return 0
	}
	return int64(binary.BigEndian.Uint32(b))
}

// Decode reads m from data, whose memory it then shares.
func Decode(data []byte, m Message) error { return new(Coder).decode(data, m) }

func (c *Coder) decode(data []byte, m Message) error {
	*c = Decoder(data)
	m.Code(c)
	err := c.Finish()
	*c = Coder{} // which would keep data alive
	return err
}

// Encode returns m without a frame.
func Encode(m Message) []byte {
	var c Coder
	m.Code(&c)
	return c.out
}

// Receive reads a frame of up to limit bytes into m.
func Receive(r *bufio.Reader, limit int, m Message) error {
	data, err := ReadFrame(r, limit)
	if err != nil {
		return err
	}
	return Decode(data, m)
}
