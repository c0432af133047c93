// Package blob keeps data that can outgrow an entry, as a run of chunks.
//
// The chunks are written first. The data exists only once its Manifest has been
// stored, in an entry of the caller's, so nobody ever sees half of it.
package blob

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// ChunkEntries is the type of the chunks. Like all the platform's entries, they
// are changed only by commands that set Platform.
const ChunkEntries = "space.Chunk"

const chunkSize = 480 << 10

// A Manifest finds a blob's chunks and verifies them. The zero Manifest is that
// of no data.
type Manifest struct {
	ID     string `space:",omitempty"`
	Size   int64  `space:",omitempty"`
	SHA256 string `space:",omitempty"`
}

// Write stores data on behalf of an owner. Each command that it sends starts
// with guards, so that a writer who has been replaced leaves nothing behind.
func Write(ctx context.Context, s space.Space, owner string, data []byte, guards ...space.Op) (Manifest, error) {
	m := Manifest{ID: rand.Text(), Size: int64(len(data)), SHA256: digest(data)}
	for chunk := range slices.Chunk(data, chunkSize) {
		write := space.WriteOp{Type: ChunkEntries, Fields: space.NewFields(space.F("blob", m.ID), space.F("owner", owner), space.F("data", chunk))}
		if _, err := s.Do(ctx, space.Command{Ops: append(slices.Clip(guards), write), Platform: true}); err != nil {
			return Manifest{}, err
		}
	}
	return m, nil
}

// Read returns a blob's data. If it has been dropped, the error is ErrNotFound.
func Read(ctx context.Context, s space.Space, m Manifest) ([]byte, error) {
	if m.Size == 0 {
		return nil, nil
	}
	data := make([]byte, 0, min(m.Size, space.MaxCommandSize))
	for chunk, err := range space.Scan(ctx, s, space.ReadOp{Search: space.Find(space.Match(ChunkEntries, space.Eq("blob", m.ID)), 0)}) {
		if err != nil {
			return nil, err
		}
		data = append(data, chunk.Fields.Get("data").Text()...)
	}
	if digest(data) != m.SHA256 {
		return nil, space.ErrNotFound.Errorf("blob %s is not whole: %d of its %d bytes are there", m.ID, len(data), m.Size)
	}
	return data, nil
}

// Drop returns the operation that removes one blob.
func Drop(m Manifest) space.ClearOp { return clearWhere(space.Eq("blob", m.ID)) }

// DropOwned returns the operation that removes all of an owner's blobs but
// those to keep, and with them the chunks of any write that did not finish.
func DropOwned(owner string, keep ...Manifest) space.ClearOp {
	ids := make([]space.Value, len(keep))
	for i, m := range keep {
		ids[i] = space.String(m.ID)
	}
	return clearWhere(space.Eq("owner", owner), space.Cond{Field: "blob", Op: space.OpNotIn, Value: space.List(ids...)})
}

func clearWhere(where ...space.Cond) space.ClearOp {
	return space.ClearOp{Templates: []space.Template{space.Match(ChunkEntries, where...)}}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
