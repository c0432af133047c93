package archive

import (
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/space"
)

// A segment's index maps the hash of each unit id and context to the blocks of
// rows that have it. It is cut into shards by hash, an entry each, so that a
// look-up reads one small part of every segment's index, and then only the
// segments that hold a match. A shard is a sorted array of postings: four bytes
// of hash, then the block's number.
const (
	shardCount   = 32
	blockRows    = 256
	maxRows      = 256 * blockRows
	postingBytes = 5
	// An index of up to smallIndex postings is not cut: it is wholeShard.
	smallIndex         = 512
	wholeShard shardID = -1
)

type shardID int

// A key is the hash of what activity is looked up by.
type key uint64

func keyOf(kind, value string) key {
	return key(xxhash.Sum64String(value) ^ xxhash.Sum64String(kind))
}

func unitKey(id string) key { return keyOf("unit", id) }

func contextKey(c activity.Context) key { return keyOf(string(c.Key().Type), c.Value) }

func (k key) shard() shardID { return shardID(k >> 32 % shardCount) }

func (k key) hash() uint32 { return uint32(k) }

// keysOf iterates over the keys that find an entry.
func keysOf(fields space.Fields) iter.Seq[key] {
	return func(yield func(key) bool) {
		for name, value := range fields.All() {
			if name == "unitId" && !yield(unitKey(activity.Text(value))) {
				return
			} else if name != "context" {
				continue
			}
			for item := range value.Items() {
				if !yield(contextKey(activity.ContextOf(item))) {
					return
				}
			}
		}
	}
}

// indexOf returns the writes of the index of a segment of entries.
func indexOf(id string, entries []space.Entry) (writes []space.WriteOp) {
	var shards [shardCount][]uint64
	total := 0
	for row := range entries {
		for k := range keysOf(entries[row].Fields) {
			shards[k.shard()] = append(shards[k.shard()], uint64(k.hash())<<8|uint64(row/blockRows))
			total++
		}
	}
	add := func(shard shardID, postings []uint64) {
		slices.Sort(postings)
		for part := range slices.Chunk(slices.Compact(postings), chunkSize/postingBytes) {
			packed := make([]byte, 0, len(part)*postingBytes)
			for _, p := range part {
				packed = append(binary.BigEndian.AppendUint32(packed, uint32(p>>8)), byte(p))
			}
			writes = append(writes, space.WriteOp{Type: indexEntries, Fields: space.NewFields(space.F("shard", shard), space.F("segment", id), space.F("postings", packed))})
		}
	}
	if total <= smallIndex {
		add(wholeShard, slices.Concat(shards[:]...))
		return writes
	}
	for shard, postings := range shards {
		add(shardID(shard), postings)
	}
	return writes
}

// blocksOf iterates over the blocks that a shard's postings give for a key.
func blocksOf(postings string, k key) iter.Seq[int] {
	return func(yield func(int) bool) {
		want := string(binary.BigEndian.AppendUint32(nil, k.hash()))
		n := len(postings) / postingBytes
		hashAt := func(i int) string { return postings[i*postingBytes:][:len(want)] }
		for i := sort.Search(n, func(i int) bool { return hashAt(i) >= want }); i < n && hashAt(i) == want; i++ {
			if !yield(int(postings[i*postingBytes+len(want)])) {
				return
			}
		}
	}
}
