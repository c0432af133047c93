package store

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/wire"
)

const testQuota = 8 << 20

var readerToken = space.Token{Name: "reader", Digest: "r", Grants: space.Grants{Read: []string{"*"}}}

// withReader returns a driver with every right, and one that may only read.
func withReader(t *testing.T) (admin, reader *driver) {
	admin = newDriver(t)
	admin.put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: testQuota})
	admin.put(readerToken.Name, readerToken)
	reader = &driver{Store: admin.Store, t: t, conn: admin.conn}
	reader.attachReader()
	return admin, reader
}

func (d *driver) attachReader() {
	d.conn++
	d.Apply(d.conn, &wire.Request{Kind: wire.Attach, Digest: readerToken.Digest})
	d.Deliveries()
}

func bulky(size int) space.WriteOp {
	return space.WriteOp{Type: "Job", Fields: space.NewFields(space.F("data", make([]byte, size)))}
}

func watch(i int) space.SubscribeOp {
	return space.SubscribeOp{Name: strconv.Itoa(i), Templates: []space.Template{jobs}, Lease: space.Forever}
}

// untilFull returns how many times try succeeds, at most limit, before it is
// refused in the reader's name.
func untilFull(t *testing.T, limit int, try func(i int) []Delivery) int {
	t.Helper()
	for i := range limit + 1 {
		if out := try(i); len(out) > 0 && out[0].Err != nil {
			if err := out[0].Err; !errors.Is(err, space.ErrFull) || !strings.Contains(err.Message, `token "reader"`) {
				t.Fatalf("the refusal is %v", err)
			}
			return i
		}
	}
	t.Fatalf("nothing was refused in %d tries", limit+1)
	return 0
}

func TestAReadersWatchesCannotStopProducers(t *testing.T) {
	admin, reader := withReader(t)
	reader.do(watch(1), watch(2), watch(3))
	for range 100 {
		admin.do(bulky(testQuota/100), takeOne(jobs))
	}
	if used := admin.Stats().Bytes; used > testQuota/7 {
		t.Errorf("the watches hold %d bytes", used)
	}
	reader.refuses(space.ErrFull, "an eighth of the quota", watch(4))
	reader.do(watch(1), space.TakeOp{Search: space.Find(space.Template{Queue: "1"}, 100)})
	reader.refuses(space.ErrGap, "eighth of the quota", takeOne(space.Template{Queue: "1"}))
	reader.do(watch(4))

	admin.must(commandOf(takeOne(space.Match(space.TokenEntries))))
	if len(admin.queues) > 0 || len(admin.shares) > 0 {
		t.Errorf("revoking the token leaves %v and %v", admin.queues, admin.shares)
	}
}

func TestAReadersIdleWatchesAreBounded(t *testing.T) {
	_, reader := withReader(t)
	untilFull(t, testQuota/readerParts/objectOverhead, func(i int) []Delivery { return reader.submit(commandOf(watch(i))) })
	grown := watch(0)
	grown.Templates = append(grown.Templates, chores)
	reader.refuses(space.ErrFull, "share", grown)
}

func TestAReadersReceiptsCannotStopProducers(t *testing.T) {
	for _, as := range []string{"", readerToken.Ref()} {
		admin, caller := withReader(t)
		if as != "" { // as over HTTP
			caller = admin
		}
		admin.do(bulky(testQuota / 80))
		read := func(i int) []Delivery {
			return caller.submit(space.Command{Ops: []space.Op{space.ReadOp{Search: space.Find(jobs, 1)}}, IdempotencyKey: strconv.Itoa(i), As: as})
		}
		refused := untilFull(t, 10, read)
		if err := read(0)[0].Err; err != nil {
			t.Errorf("a repeat gives %v", err)
		}
		admin.must(space.Command{Ops: []space.Op{bulky(testQuota / 10)}, IdempotencyKey: "k"})
		if admin.pass(receiptLease); read(refused)[0].Err != nil {
			t.Error("a day later the share is still spent")
		}
	}
}

func TestAReadersUnconfirmedAnswersAreBounded(t *testing.T) {
	admin, reader := withReader(t)
	admin.do(bulky(1_000_000))
	read := waiting(space.ReadOp{Search: space.Find(jobs, 1)})
	hoard := func(int) []Delivery {
		reader.seq++ // so that the last answer is not confirmed
		return reader.submit(read)
	}
	kept := untilFull(t, minInFlight/1_000_000+1, hoard)
	if hoard(0); len(reader.byConn[reader.conn].answers) != kept {
		t.Error("refusals pile up")
	}
	reader.Apply(reader.conn, &wire.Request{Kind: wire.Detach})
	reader.attachReader()
	for range 2 * kept { // the lost client has made way, and confirming frees room
		reader.must(read)
	}
}

func TestAReadersLostSessionsDoNotPileUp(t *testing.T) {
	_, reader := withReader(t)
	for range minInFlight/objectOverhead + 10 {
		reader.Apply(reader.conn, &wire.Request{Kind: wire.Detach})
		reader.attachReader()
	}
	if n := len(reader.sessions); n > 20 {
		t.Errorf("there are %d sessions", n)
	}
}

func TestAReaderLeavesRoomForOthersToWait(t *testing.T) {
	admin, reader := withReader(t)
	read := waiting(space.ReadOp{Search: space.Find(jobs, 1)})
	if n := untilFull(t, space.MaxBlocked, func(int) []Delivery { return reader.submit(read) }); n != space.MaxBlocked/readerParts {
		t.Errorf("%d calls wait", n)
	}
	if out := admin.submit(read); len(out) > 0 {
		t.Errorf("another token's call gets %+v", out)
	}
}

func TestAReadersTransactionsAreBounded(t *testing.T) {
	admin, reader := withReader(t)
	untilFull(t, maxReaderTxns, func(int) []Delivery { return reader.submit(commandOf(space.BeginOp{})) })
	admin.pass(time.Minute)
	reader.do(space.BeginOp{})
}
