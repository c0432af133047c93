package archive

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity/segment"
	"github.com/tuplegrid/tuplegrid/space"
)

// ViewLife is how long a View can be relied on to find its segments.
const ViewLife = 30 * time.Second

// ErrStale reports that a View has outlived ViewLife and lost a segment. Open
// another.
var ErrStale error = space.ErrConflict.Errorf("the view of stored activity is out of date: try again, with a narrower look-up")

// A View is the activity of one moment. Each activity that was confirmed before
// Open was called, and is still kept, is in it exactly once. A View is not safe
// for concurrent use, except for Data.
type View struct {
	// Segments hold the packed activity.
	Segments []Segment
	// Pending are the entries that were not yet packed.
	Pending []space.Entry

	space  space.Space
	opened time.Time
	state  state
	clock  space.Instant
	// What look-ups have fetched so far.
	shards  map[shardID][]indexPart
	readers map[string]*segment.Reader
}

const (
	viewPage    = 1 << 15
	keptReaders = 32
)

// Open returns a view of all activity. The caller must be allowed to read
// Activity, or the error is ErrDenied.
func Open(ctx context.Context, s space.Space) (*View, error) {
	var began space.Instant
	for {
		v := &View{space: s, opened: time.Now(), shards: map[shardID][]indexPart{}, readers: map[string]*segment.Reader{}}
		if err := v.load(ctx, &began); !errors.Is(err, errMoved) {
			return v, err
		}
	}
}

var errMoved = errors.New("the store moved between two pages")

// load reads the view. Usually that takes one command. If it takes more, and
// the store moves between them, it fails with errMoved. It need not read what
// was committed after began, so that a flood cannot keep it failing.
func (v *View) load(ctx context.Context, began *space.Instant) error {
	segments := space.ReadOp{Search: space.Find(templateOf[Segment](), viewPage/8)}
	pending := space.ReadOp{Search: space.Find(unpacked(), viewPage), Status: space.AnyStatus &^ space.Delayed}
	var version uint32
	for page, more := 0, true; more; page++ {
		reply, err := space.Do(ctx, v.space, space.ReadOp{Search: space.Find(templateOf[state](), 1)}, segments, pending)
		if errors.Is(err, space.ErrDenied) {
			return space.ErrDenied.Errorf("looking up activity needs the grant read:Activity")
		} else if err != nil {
			return err
		}
		var current uint32
		for _, e := range reply.Results[0].Entries {
			current, err = e.Version, e.Fields.Decode(&v.state)
		}
		if page > 0 && current != version {
			return errMoved
		} else if version, v.clock = current, reply.Clock; *began == 0 {
			*began = reply.Clock
		}
		listed, listErr := space.Items[Segment](reply.Results[1].Entries)
		if err := errors.Join(err, listErr); err != nil {
			return err
		}
		for _, item := range listed {
			v.Segments, segments.After = append(v.Segments, item.Value), item.Position()
		}
		more = v.addPending(reply.Results[2], &pending, *began) || reply.Results[1].More
	}
	return nil
}

// addPending takes in a page of entries, moves read past it, and reports
// whether there may be more that matter.
func (v *View) addPending(page space.Result, read *space.ReadOp, began space.Instant) bool {
	if len(page.Entries) == 0 {
		return false
	}
	v.Pending = append(v.Pending, page.Entries...)
	last := &page.Entries[len(page.Entries)-1]
	if read.After = last.Position(); last.Clock <= began || last.Version > 1 {
		return page.More
	}
	// The rest of this priority is newer still. Look at the lower ones, if any.
	read.After = space.PositionOf(last.Priority, space.Position(math.MaxUint64).ID())
	return page.More
}

// Data returns the Parquet file of one of the view's segments. It is nil if the
// retention or the budget has since dropped the segment.
func (v *View) Data(ctx context.Context, s *Segment) ([]byte, error) {
	data, err := readData(ctx, v.space, s)
	if err == nil && data == nil {
		err = v.checkFresh()
	}
	return data, err
}

func (v *View) checkFresh() error {
	if time.Since(v.opened) > ViewLife {
		return ErrStale
	}
	return nil
}

func readData(ctx context.Context, s space.Space, of *Segment) ([]byte, error) {
	data := make([]byte, 0, of.Size)
	for chunk, err := range space.Scan(ctx, s, space.ReadOp{Search: space.Find(space.Match(dataEntries, space.Eq("segment", of.ID)), 0)}) {
		if err != nil {
			return nil, err
		}
		data = append(data, chunk.Fields.Get("data").Text()...)
	}
	if int64(len(data)) != of.Size {
		return nil, nil
	}
	return data, nil
}

// reader opens a segment. It is nil if the segment has been dropped.
func (v *View) reader(ctx context.Context, s *Segment) (*segment.Reader, error) {
	if r := v.readers[s.ID]; r != nil {
		return r, nil
	}
	data, err := v.Data(ctx, s)
	if data == nil {
		return nil, err
	}
	if len(v.readers) == keptReaders {
		clear(v.readers)
	}
	r, err := segment.Open(s.Type, data)
	v.readers[s.ID] = r
	return r, err
}
