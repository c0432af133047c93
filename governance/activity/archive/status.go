package archive

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A Status says what the store holds.
type Status struct {
	// Activities are in Segments, which hold Bytes. Pending ones wait to be packed.
	Activities int64 `json:"activities"`
	Pending    int64 `json:"pending"`
	Segments   int64 `json:"segments"`
	Bytes      int64 `json:"bytes"`
	// Budget is that of the settings, or a third of the quota if that is less.
	Budget        int64   `json:"budget"`
	RetainSeconds float64 `json:"retainSeconds"`
	// Oldest is the commit time of the oldest packed activity.
	Oldest time.Time `json:"oldest,omitzero"`
	// Stored counts all that was ever packed. Of that, Expired was dropped at
	// the end of its retention, and Evicted earlier, for the budget.
	Stored  int64 `json:"stored"`
	Expired int64 `json:"expired"`
	Evicted int64 `json:"evicted"`
	// Warning is set while activity is missing that the retention would keep.
	Warning string `json:"warning,omitempty"`
}

// StatusOf describes the store of a space.
func StatusOf(ctx context.Context, s space.Space) (Status, error) {
	v, err := Open(ctx, s)
	if err != nil {
		return Status{}, err
	}
	status := statusOf(v.state, v.Segments, v.clock)
	status.Pending = int64(len(v.Pending))
	return status, nil
}

func statusOf(st state, segments []Segment, now space.Instant) Status {
	status := Status{
		Segments: int64(len(segments)), Bytes: charge(segments), Budget: st.Budget, RetainSeconds: st.Settings.Retain.Seconds(),
		Stored: st.Stored, Expired: st.Expired, Evicted: st.Evicted,
	}
	for i := range segments {
		if status.Activities += int64(segments[i].Rows); i == 0 || segments[i].First.Before(status.Oldest) {
			status.Oldest = segments[i].First
		}
	}
	if st.Evicted == 0 || st.EvictedThrough.Add(st.Settings.Retain) <= now {
		return status
	}
	fix := "raise `budget` in the activity section"
	if st.Budget < st.Settings.Budget {
		fix = "it is held to a third of the quota, so raise that with `space quota`"
	}
	status.Warning = fmt.Sprintf("the budget of %s has evicted %d activities before their retention ended; %s", humanize.IBytes(uint64(st.Budget)), st.Evicted, fix)
	return status
}

func (s Status) detail() grid.Detail {
	return grid.Detail{Warning: s.Warning, Figures: space.NewFields(
		space.F("activities", s.Activities), space.F("segments", s.Segments), space.F("bytes", s.Bytes), space.F("budget", s.Budget),
		space.F("stored", s.Stored), space.F("expired", s.Expired), space.F("evicted", s.Evicted))}
}
