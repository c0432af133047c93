// Package archive is the activity store. It takes activity entries from the
// space, packs them into compressed segments that stay there within an age and
// a byte budget, and looks them up.
//
// One command removes a batch of entries and writes their segments, so each
// activity is at all times in exactly one of the two, whatever fails. Readers
// need only the right to read Activity.
package archive

import (
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/segment"
	"github.com/tuplegrid/tuplegrid/space"
)

// A Segment describes a Parquet file of entries of one type. It never changes,
// and no other has its ID, in any cluster.
type Segment struct {
	ID, Type string
	Rows     int
	Columns  []segment.Column
	// First and Last bound the entries' commit times.
	First, Last time.Time
	// From and To bound their timestamps.
	From, To int64
	// Oldest and Newest bound their commits by the space's clock.
	Oldest, Newest space.Instant
	// Size is the length of the file, and RawSize that of the entries' fields.
	Size, RawSize int64
	// Charge is what the segment and its index count against the budget.
	Charge int64
}

// EntryType implements space.Typed.
func (Segment) EntryType() string { return "space.ActivitySegment" }

// A segment's file and index are entries with its ID in the field "segment".
// They are no blobs, since every deployer and host may read those.
const (
	dataEntries  = "space.ActivityData"
	indexEntries = "space.ActivityIndex"
	chunkSize    = 960 << 10
)

// Settings limit what the store keeps.
type Settings struct {
	// Retain is how long activity is kept, from its commit.
	Retain time.Duration
	// Budget is the most bytes that segments may hold. The oldest go first.
	Budget int64
}

// EntryType implements space.Typed.
func (Settings) EntryType() string { return "space.Retention" }

// The settings of a store that was never given any.
const (
	DefaultRetain = 30 * 24 * time.Hour
	DefaultBudget = 1 << 30
)

// The state is rewritten by each command that changes the segments. Its version
// fences a replaced store, and tells a reader that nothing moved between pages.
type state struct {
	// Settings outlast the deployment that gave them.
	Settings Settings
	// Budget is that of the settings, or less if the quota is small.
	Budget int64
	// Stored, Expired and Evicted count activities since the store began.
	Stored, Expired, Evicted int64
	// EvictedThrough is the newest commit that the budget has evicted.
	EvictedThrough space.Instant
	// Merged segments keep their data for a while, for views that list them.
	Merged []mergedSegment `space:",omitempty"`
}

func (state) EntryType() string { return "space.ActivityState" }

type mergedSegment struct {
	ID    string
	Until space.Instant
}

// unpacked selects the activity that is not yet in a segment.
func unpacked() space.Template { return space.Match(activity.Entries) }

func templateOf[T any]() space.Template { return space.Match(space.TypeOf[T]()) }

// timestampOf returns an entry's timestamp or, without one, its commit time.
func timestampOf(e *space.Entry) int64 {
	v, _ := e.Fields.Lookup("timestamp")
	if ms, ok := v.ExactInt(); ok {
		return ms
	} else if v.Kind() == space.KindTime {
		return v.Time().UnixMilli()
	}
	return e.Time.UnixMilli()
}
