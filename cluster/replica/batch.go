package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/store"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

// logVersion is the format of the log's entries.
const logVersion = 1

// A log entry is a batch of requests. It starts with its version (1 byte), a
// CRC-32C of all that follows (4), the leader's term (8), its clock (8), its
// wall time (8) and whether its disk is full (1). Each request is its
// connection's number, then its encoding.
const (
	checksumAt  = 1
	termAt      = 5
	clockAt     = 13
	wallAt      = 21
	diskFullAt  = 29
	batchHeader = 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type batch struct {
	term     uint64
	stamp    store.Stamp
	diskFull bool
	opened   time.Time // when its first request arrived
	data     []byte
	size     int // a bound on that of the requests
	requests []request
	// queries are not logged. The batch's commit proves that the node still
	// led after they arrived, so they are answered with it.
	queries []request
}

type request struct {
	conn store.Conn
	*wire.Request
	encoded []byte
}

// successor returns an empty batch with room for as many requests as b has.
func (b *batch) successor() *batch { return &batch{requests: make([]request, 0, len(b.requests))} }

func (b *batch) add(r request) {
	b.requests = append(b.requests, r)
	b.size += binary.MaxVarintLen64 + len(r.encoded)
}

func (b *batch) seal(term uint64, stamp store.Stamp) {
	b.term, b.stamp, b.data = term, stamp, make([]byte, batchHeader, batchHeader+b.size)
	for _, r := range b.requests {
		b.data = append(binary.AppendUvarint(b.data, uint64(r.conn)), r.encoded...)
	}
	if b.data[0] = logVersion; b.diskFull {
		b.data[diskFullAt] = 1
	}
	binary.BigEndian.PutUint64(b.data[termAt:], term)
	binary.BigEndian.PutUint64(b.data[clockAt:], uint64(stamp.Clock))
	binary.BigEndian.PutUint64(b.data[wallAt:], uint64(stamp.Wall))
	binary.BigEndian.PutUint32(b.data[checksumAt:], crc32.Checksum(b.data[termAt:], castagnoli))
}

// openBatch verifies a log entry and reads its header.
func openBatch(data []byte) (*batch, error) {
	if len(data) < batchHeader || binary.BigEndian.Uint32(data[checksumAt:]) != crc32.Checksum(data[termAt:], castagnoli) {
		return nil, errors.New("its checksum is wrong")
	} else if data[0] != logVersion {
		return nil, fmt.Errorf("it has format %d, and this build reads format %d: run a newer release", data[0], logVersion)
	}
	stamp := store.Stamp{Clock: space.Instant(binary.BigEndian.Uint64(data[clockAt:])), Wall: int64(binary.BigEndian.Uint64(data[wallAt:]))}
	return &batch{term: binary.BigEndian.Uint64(data[termAt:]), stamp: stamp, diskFull: data[diskFullAt] == 1, data: data}, nil
}

func (b *batch) decodeRequests() error {
	c := wire.Decoder(b.data[batchHeader:])
	for c.More() {
		r := request{Request: new(wire.Request)}
		wire.Uint(&c, &r.conn)
		r.Code(&c)
		b.requests = append(b.requests, r)
	}
	return c.Finish()
}
