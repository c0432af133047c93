package main

import (
	"crypto/rand"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/feed"
	"github.com/tuplegrid/tuplegrid/space/manage"
)

var bulkSizes, storeSizes = []int{10_000, 100_000}, []int{100_000, 1_000_000}

var entryFeatures = []wideFeature{
	// A write, and a take of that entry by a field. The size is the bytes of its
	// text, or else how many of the named things the space has.
	{"Entry", []int{20, 50 << 10, 500 << 10}, func(n *wideNode, size int) func(int) wideJob {
		return func(run int) wideJob {
			write := item(run)
			write.Fields = write.Fields.With("text", space.String(strings.Repeat(rand.Text()[:20], size/20)))
			return n.pair(write)
		}
	}},
	{"Types", []int{100, 1000}, func(n *wideNode, size int) func(int) wideJob {
		types := make([]space.Type, size)
		for i := range types {
			types[i].Name = "Item" + strconv.Itoa(i)
		}
		orFail(0, space.Declare(n.Context(), n.space, types...))(n)
		return n.pairsBeside(10*size, func(w *space.WriteOp, i int) { w.Type = types[i%size].Name })
	}},
	{"Keys", bulkSizes, func(n *wideNode, size int) func(int) wideJob {
		return n.pairsBeside(size, func(w *space.WriteOp, i int) { w.Key = strconv.Itoa(i % size) })
	}},
	{"Delayed", storeSizes, func(n *wideNode, size int) func(int) wideJob {
		return n.pairsBeside(size, func(w *space.WriteOp, i int) {
			if i < size {
				w.Delay = time.Hour + time.Duration(scatter(i, size))*time.Millisecond
			}
		})
	}},
	// One of the subscriptions gets the entry; in Fanout, all do.
	{"Subscriptions", []int{100, 1000}, func(n *wideNode, size int) func(int) wideJob {
		queues := n.subscribe(size, func(i int) space.Cond { return space.Eq("n", i) })
		return func(run int) wideJob { return n.pairHeardBy(item(run%size), queues[run%size]) }
	}},
	{"Fanout", []int{100, 1000}, func(n *wideNode, size int) func(int) wideJob {
		queues := n.subscribe(size, func(i int) space.Cond { return space.Ge("n", -i) })
		return func(run int) wideJob { return n.pairHeardBy(item(run), queues...) }
	}},

	// The size is how many entries there are. Range reads ten, and Count half.
	{"Range", storeSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fill(size, func(i int) space.WriteOp { return item(scatter(i, size)) })
		return func(run int) wideJob {
			low := scatter(run, size-10)
			return n.readAll(10, space.Ge("n", low), space.Lt("n", low+10))
		}
	}},
	{"Count", storeSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fill(size, item)
		return func(run int) wideJob {
			count := size/2 + run
			where := space.Lt("n", count)
			return wideJob{
				want: 1, mark: strconv.Itoa(count),
				inGo: func() int {
					n.expect("entries", int(n.do(space.CountOp{Templates: []space.Template{space.Match("Item", where)}}).Count), count)
					return 1
				},
				cli:  n.command("count", "Item", where.String()),
				http: n.request("POST /v1/count", fmt.Sprintf(`{"type":"Item","where":[%q]}`, where)),
			}
		}
	}},

	// The size is how many entries the job handles.
	{"Transaction", []int{100, 1000}, transactionJobs},
	{"BulkWrite", bulkSizes, bulkWriteJobs},
	{"BulkRead", bulkSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fill(size, item)
		return always(n.readAll(size))
	}},
	{"BulkTake", bulkSizes, bulkTakeJobs},
	{"Watch", bulkSizes, watchJobs},
	{"DeadList", bulkSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fill(size, item)
		n.killItems(size)
		return always(wideJob{
			want: size, mark: itemText,
			inGo: func() int {
				return countAll(n, space.Scan(n.Context(), n.space, orFail(manage.DeadSearch(n.Context(), n.space, items))(n)))
			},
			cli:  n.command("dead", "list", "Item"),
			http: n.pages("GET /v1/dead?type=Item", ""),
		})
	}},
	{"DeadRetry", bulkSizes, func(n *wideNode, size int) func(int) wideJob {
		n.fill(size, item)
		n.killItems(size)
		return always(wideJob{
			want: 1, mark: strconv.Itoa(size),
			inGo: func() int {
				n.expect("entries", int(orFail(manage.RetryDead(n.Context(), n.space, items))(n)), size)
				return 1
			},
			cli:   n.command("dead", "retry", "Item"),
			http:  n.request("POST /v1/dead/retry", `{"type":"Item"}`),
			after: func() { n.killItems(size) },
		})
	}},
}

const itemText = "twenty bytes of text"

var items = space.Match("Item")

func item(i int) space.WriteOp {
	return space.WriteOp{Type: "Item", Fields: space.NewFields(space.F("n", i), space.F("text", itemText))}
}

// scatter visits the numbers below size out of order.
func scatter(i, size int) int {
	const prime = 2_654_435_761
	return int(int64(i) * prime % int64(size))
}

// joined formats count texts, and puts separator between them.
func joined(count int, separator string, text func(i int) string) string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = text(i)
	}
	return strings.Join(texts, separator)
}

func countAll[T any](n *wideNode, all iter.Seq2[T, error]) (count int) {
	for v, err := range all {
		orFail(v, err)(n)
		count++
	}
	return count
}

func writeJSON(w space.WriteOp) string {
	return fmt.Sprintf(`{"type":%q,"key":%q,"fields":%s}`, w.Type, w.Key, w.Fields)
}

// pair writes an entry, and takes it.
func (n *wideNode) pair(w space.WriteOp) wideJob {
	where, fields, body := space.Eq("n", w.Fields.Get("n").Int()), w.Fields.String(), writeJSON(w)
	return wideJob{
		want: 1, mark: fields,
		inGo: func() int {
			n.do(w)
			taken := n.do(space.TakeOp{Search: space.Find(space.Match(w.Type, where), 1)}).Entries
			return len(slices.DeleteFunc(taken, func(e space.Entry) bool { return e.Fields != w.Fields }))
		},
		cli: func() []byte {
			n.run(fields, "write", w.Type, "--key", w.Key, "--file", "-")
			return n.run("", "take", w.Type, where.String())
		},
		http: func() []byte {
			n.call("POST /v1/write", body)
			return n.call("POST /v1/take", fmt.Sprintf(`{"type":%q,"where":[%q]}`, w.Type, where))
		},
	}
}

// pairsBeside stores count items, and goes on with pairs. It passes each to vary.
func (n *wideNode) pairsBeside(count int, vary func(w *space.WriteOp, i int)) func(int) wideJob {
	varied := func(i int) space.WriteOp {
		w := item(i)
		vary(&w, i)
		return w
	}
	n.fill(count, varied)
	return func(run int) wideJob { return n.pair(varied(count + run)) }
}

func (n *wideNode) subscribe(count int, where func(i int) space.Cond) []space.Template {
	queues := make([]space.Template, count)
	for i := range queues {
		queues[i].Queue = "q" + strconv.Itoa(i)
		n.do(space.SubscribeOp{Name: queues[i].Queue, Templates: []space.Template{space.Match("Item", where(i))}})
	}
	return queues
}

func (n *wideNode) pairHeardBy(w space.WriteOp, queues ...space.Template) wideJob {
	job := n.pair(w)
	job.after = n.clears(len(queues), queues...)
	return job
}

// clears returns a function that removes the matches, of which there must be count.
func (n *wideNode) clears(count int, templates ...space.Template) func() {
	return func() { n.expect("entries left", int(n.do(space.ClearOp{Templates: templates}).Count), count) }
}

func (n *wideNode) readAll(count int, where ...space.Cond) wideJob {
	args, query := []string{"read", "Item", "--all"}, ""
	for _, cond := range where {
		args, query = append(args, cond.String()), query+"&where="+url.QueryEscape(cond.String())
	}
	read := space.ReadOp{Search: space.Find(space.Match("Item", where...), readPage)}
	return wideJob{
		want: count, mark: itemText,
		inGo: func() int { return countAll(n, space.Scan(n.Context(), n.space, read)) },
		cli:  n.command(args...),
		http: n.pages(fmt.Sprintf("GET /v1/entries?type=Item&max=%d%s", readPage, query), ""),
	}
}

// transactionJobs replace each entry with a new one, in two calls, and commit.
// The CLI has no transactions.
func transactionJobs(n *wideNode, size int) func(int) wideJob {
	n.fill(size, item)
	done := space.WriteOp{Type: "Done"}
	return always(wideJob{
		want: size, mark: itemText,
		inGo: func() (taken int) {
			txn := orFail(space.Begin(n.Context(), n.space, time.Minute))(n)
			for range size {
				taken += len(orFail(space.Do(n.Context(), txn, space.TakeOp{Search: space.Find(items, 1)}))(n).Last().Entries)
				orFail(space.Do(n.Context(), txn, done))(n)
			}
			return orFail(taken, txn.Commit(n.Context()))(n)
		},
		http: func() (taken []byte) {
			txn := orFail(space.ParseJSON(n.call("POST /v1/begin", `{"lease":"1m"}`)))(n).Fields().Get("txn").Text()
			for range size {
				taken = append(taken, n.call("POST /v1/take?txn="+txn, `{"type":"Item"}`)...)
				n.call("POST /v1/write?txn="+txn, writeJSON(done))
			}
			n.call("POST /v1/commit", fmt.Sprintf(`{"txn":%q}`, txn))
			return taken
		},
		after: func() {
			n.clears(size, items, space.Match(done.Type))()
			n.fill(size, item)
		},
	})
}

func bulkWriteJobs(n *wideNode, size int) func(int) wideJob {
	writes := make([]space.WriteOp, size)
	for i := range writes {
		writes[i] = item(i)
	}
	file := joined(size, "\n", func(i int) string { return writes[i].Fields.String() })
	ops := joined(size, ",", func(i int) string { return `{"write":` + writeJSON(writes[i]) + "}" })
	return always(wideJob{
		inGo: func() int { return len(orFail(space.WriteBatch(n.Context(), n.space, writes))(n)) },
		cli:  func() []byte { return n.run(file, "write", "Item", "--file", "-") },
		http: n.request("POST /v1/command", `{"ops":[`+ops+"]}"), after: n.clears(size, items),
	})
}

func bulkTakeJobs(n *wideNode, size int) func(int) wideJob {
	n.fill(size, item)
	return always(wideJob{
		want: size, mark: itemText,
		inGo: func() (taken int) {
			for page := (space.Result{More: true}); page.More; taken += len(page.Entries) {
				page = n.do(space.TakeOp{Search: space.Find(items, takePage)})
			}
			return taken
		},
		cli:   n.command("take", "Item", "--all"),
		http:  n.pages("POST /v1/take", fmt.Sprintf(`{"type":"Item","max":%d}`, takePage)),
		after: func() { n.fill(size, item) },
	})
}

// watchJobs start a watch with the existing entries, and receive them all.
func watchJobs(n *wideNode, size int) func(int) wideJob {
	n.fill(size, item)
	return always(wideJob{
		want: size, mark: itemText,
		inGo: func() (changes int) {
			for f := orFail(feed.Open(n.Context(), n.space, feed.Options{Template: items, Existing: true}))(n); changes < size; {
				changes += len(orFail(f.Next(n.Context()))(n))
			}
			return changes
		},
		cli:  n.command("watch", "Item", "--existing", "--max", strconv.Itoa(size)),
		http: n.events("GET /v1/watch?type=Item&existing=true", 1+size), // the first only opens it
		after: func() {
			for _, queue := range n.do(space.StatsOp{}).Stats.Queues {
				if queue.Seq == uint64(size) {
					n.do(space.UnsubscribeOp{Name: queue.Name})
				}
			}
		},
	})
}

// killItems makes the ready items dead. There must be count of them.
func (n *wideNode) killItems(count int) {
	killed := 0
	for page := (space.Result{More: true}); page.More; killed += len(page.Entries) {
		page = n.do(space.ClaimOp{Search: space.Find(items, readPage)})
		failures := []space.Op{space.TickOp{}} // a command cannot be empty
		for _, e := range page.Entries {
			failures = append(failures, space.FailOp{Claim: e.Claim(), Error: "refused", Permanent: true})
		}
		n.do(failures...)
	}
	n.expect("ready entries", killed, count)
}
