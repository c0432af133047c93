package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(dir string) (*Storage, error) {
	return Open(Options{Dir: dir, SegmentSize: 4 << 10, Check: func([]byte) error { return nil }, Fail: func(error) {}, Logger: hclog.NewNullLogger()})
}

func payload(index uint64) []byte { return fmt.Appendf(nil, "the entry numbered %d", index) }

func appendLogs(s *Storage, first, last, term uint64) {
	for index := first; index <= last; index++ {
		check(s.StoreLog(&raft.Log{Index: index, Term: term, Data: payload(index)}))
	}
}

func saveSnapshot(s *Storage, index, term uint64) {
	sink := must(s.Snapshots.Create(1, index, term, raft.Configuration{}, 1, nil))
	must(sink.Write([]byte("state")))
	check(sink.Close())
}

// newLog returns the directory of a closed log, and the path of its first segment.
func newLog(t *testing.T, entries uint64) (dir, segment string) {
	dir = filepath.Join(t.TempDir(), "raft")
	s := must(open(dir))
	appendLogs(s, 1, entries, 1)
	check(s.Close())
	return dir, must(filepath.Glob(filepath.Join(dir, logDir, "*.wal")))[0]
}

func wantLog(t *testing.T, s *Storage, first, last uint64) {
	t.Helper()
	if from, to := must(s.FirstIndex()), must(s.LastIndex()); from != first || to != last {
		t.Fatalf("the log runs from %d to %d, not from %d to %d", from, to, first, last)
	}
	for index := max(first, 1); index <= last; index++ {
		var log raft.Log
		if err := s.GetLog(index, &log); err != nil || !bytes.Equal(log.Data, payload(index)) {
			t.Fatalf("entry %d is %q: %v", index, log.Data, err)
		}
	}
}

func TestNoFlippedBitGoesUnnoticed(t *testing.T) {
	dir, segment := newLog(t, 3)
	whole := must(os.ReadFile(segment))[:4<<10]
	for at := range len(bytes.TrimRight(whole, "\x00")) {
		for _, bit := range []byte{1, 64} {
			flipped := bytes.Clone(whole)
			flipped[at] ^= bit
			check(os.WriteFile(segment, flipped, 0o600))
			if s, err := open(dir); err == nil { // as for padding
				wantLog(t, s, 1, 3)
				check(s.Close())
			} else if !errors.Is(err, ErrDamaged) {
				t.Fatalf("byte %d: %v", at, err)
			}
		}
	}
}

func TestTornAppendIsDropped(t *testing.T) {
	dir, segment := newLog(t, 3)
	before, mark := must(os.ReadFile(segment)), must(os.ReadFile(filepath.Join(dir, markFile)))
	s := must(open(dir))
	appendLogs(s, 4, 4, 1)
	check(s.Close())
	after := must(os.ReadFile(segment))
	for cut := len(bytes.TrimRight(before, "\x00")); cut < len(bytes.TrimRight(after, "\x00")); cut += 7 {
		check(os.WriteFile(segment, append(after[:cut:cut], before[cut:]...), 0o600))
		check(os.WriteFile(filepath.Join(dir, markFile), mark, 0o600))
		s := must(open(dir))
		wantLog(t, s, 1, 3)
		appendLogs(s, 4, 5, 1)
		wantLog(t, s, 1, 5)
		check(s.Close())
	}
}

func TestCrashBetweenSealingAndRotating(t *testing.T) {
	dir, _ := newLog(t, 3)
	s := must(open(dir))
	check(s.DeleteRange(1, 1))
	saveSnapshot(s, 1, 1)
	tail := must(s.segments.RecoverTail(s.state.Log.Segments[0]))
	must(tail.ForceSeal())
	check(errors.Join(tail.Close(), s.Close()))

	s = must(open(dir))
	appendLogs(s, 4, 200, 1)
	check(s.Close())
	s = must(open(dir))
	defer s.Close()
	wantLog(t, s, 2, 200)
}

func TestDeletedSuffixIsNotTakenForDamage(t *testing.T) {
	dir, _ := newLog(t, 100)
	s := must(open(dir))
	check(errors.Join(s.DeleteRange(40, 100), s.Close()))
	s = must(open(dir))
	defer s.Close()
	wantLog(t, s, 1, 39)
}

func TestInstalledSnapshotReplacesTheLogBeforeIt(t *testing.T) {
	for name, test := range map[string]struct{ snapshot, first, last uint64 }{
		"a log that ends sooner":    {snapshot: 20},
		"a log that contradicts it": {snapshot: 5, first: 6, last: 10},
	} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", crash ", crash), func(t *testing.T) {
				dir, _ := newLog(t, 10)
				s := must(open(dir))
				if saveSnapshot(s, test.snapshot, 2); !crash {
					check(s.DeleteRange(1, 10))
				}
				check(s.Close())
				s = must(open(dir))
				defer s.Close()
				wantLog(t, s, test.first, test.last)
				var log raft.Log
				if err := s.GetLog(test.snapshot, &log); err != nil || log.Term != 2 {
					t.Errorf("the entry at the snapshot has term %d: %v", log.Term, err)
				}
				check(s.DeleteRange(test.snapshot+1, 10))
				appendLogs(s, test.snapshot+1, test.snapshot+2, 2)
				wantLog(t, s, test.snapshot+1, test.snapshot+2)
			})
		}
	}
}

func TestEitherCopyOfTheStateMendsTheOther(t *testing.T) {
	dir, _ := newLog(t, 3)
	s := must(open(dir))
	check(errors.Join(s.SetUint64([]byte("vote"), 7), s.Close()))
	for _, path := range statePaths(dir) {
		check(os.WriteFile(path, []byte("torn"), 0o600))
		s := must(open(dir))
		if wantLog(t, s, 1, 3); must(s.GetUint64([]byte("vote"))) != 7 {
			t.Errorf("the vote was lost with %s", path)
		}
		check(s.Close())
	}
}

func BenchmarkAppend(b *testing.B) {
	s := must(Open(Options{Dir: filepath.Join(b.TempDir(), "raft"), SegmentSize: 8 << 20, Logger: hclog.NewNullLogger()}))
	defer s.Close()
	log := raft.Log{Term: 1, Data: make([]byte, 300)}
	for b.Loop() {
		log.Index++
		check(s.StoreLog(&log))
	}
}

func TestAReusedSegmentHasNothingOfItsFormerEntries(t *testing.T) {
	dir, first := newLog(t, 300)
	original := must(os.Open(first)) // which keeps its identity from being reused
	defer original.Close()
	isOriginal := func(path string) bool { return os.SameFile(must(original.Stat()), must(os.Stat(path))) }
	s := must(open(dir))
	saveSnapshot(s, 290, 1)
	check(s.DeleteRange(1, 290))
	last := uint64(300)
	for ; !slices.ContainsFunc(must(filepath.Glob(filepath.Join(dir, logDir, "*.wal"))), isOriginal); s.files.wait() {
		if last++; last > 2000 {
			t.Fatal("the first segment was never reused")
		}
		appendLogs(s, last, last, 1)
	}
	check(s.Close())
	s = must(open(dir))
	defer s.Close()
	wantLog(t, s, 291, last)
}

func TestSegmentsThatWereRetiredBeforeARestartAreReused(t *testing.T) {
	dir, _ := newLog(t, 300)
	s := must(open(dir))
	saveSnapshot(s, 290, 1)
	check(errors.Join(s.DeleteRange(1, 290), s.Close()))
	s = must(open(dir))
	defer s.Close()
	for last := uint64(301); last <= 1000; last++ {
		appendLogs(s, last, last, 1)
		s.files.wait()
	}
	if idle := must(filepath.Glob(filepath.Join(dir, logDir, "retired.*"))); len(idle) > 0 {
		t.Errorf("the log grew, and left %v unused", idle)
	}
	wantLog(t, s, 291, 1000)
}
