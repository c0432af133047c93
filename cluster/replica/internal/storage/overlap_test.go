package storage

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

func TestNothingBuildsOnAnAppendWhoseSyncFailed(t *testing.T) {
	dir, _ := newLog(t, 3)
	s := must(open(dir))
	failure, o := errors.New("the disk failed"), &s.state.overlap
	o.wanted = func() { t.Error("the append was marked as synced") }
	check(o.run(func() error { return failure }))
	o.wanted = nil
	for what, err := range map[string]error{
		"a confirmation":  s.Synced()(),
		"the next append": s.StoreLog(&raft.Log{Index: 4, Term: 1}),
		"a new term":      s.SetUint64([]byte("CurrentTerm"), 2),
		"a truncation":    s.DeleteRange(3, 3),
		"closing":         s.Close(),
	} {
		if !errors.Is(err, failure) {
			t.Errorf("%s gives %v", what, err)
		}
	}
}

func TestOverlappedAppendsCrossSegments(t *testing.T) {
	dir, _ := newLog(t, 1)
	s := must(open(dir))
	s.options.Overlaps = func([]*raft.Log) bool { return true }
	appendLogs(s, 2, 300, 1)
	check(s.Close())
	s = must(open(dir))
	defer s.Close()
	if wantLog(t, s, 1, 300); s.mark.opened != 300 {
		t.Errorf("the mark is at %d", s.mark.opened)
	}
}
