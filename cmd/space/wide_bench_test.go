package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/auth"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/cluster/console"
	"github.com/tuplegrid/tuplegrid/cmd/internal/bench"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// These benchmarks each do one run of a fixed length: use -benchtime 1x.

func orFail[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func reportOrders(b *testing.B, s space.Space, inFlight int) {
	result := orFail(bench.Orders(b.Context(), bench.NewSpace(s), bench.DefaultLoad(inFlight, 4*time.Second)))(b)
	b.ReportMetric(result.PerSecond, "orders/s")
	b.ReportMetric(result.P50, "p50-ms")
	b.ReportMetric(result.P99, "p99-ms")
}

func fillWithOrders(b *testing.B, s space.Space, n int) {
	for done := 0; done < n; {
		ops := make([]space.Op, 5000)
		for i := range ops {
			done++
			ops[i] = space.WriteOp{Type: "Order", Fields: space.NewFields(space.F("state", "NEW"), space.F("payload", bench.NewPayload(uint64(done))))}
		}
		orFail(space.Do(b.Context(), s, ops...))(b)
	}
}

func deployText(b *testing.B, s space.Space, file, text string) {
	plan := orFail(cluster.Loader().Load(descriptor.Source{Files: fstest.MapFS{file: {Data: []byte(text)}}, File: file}))(b)
	orFail(grid.Deploy(b.Context(), s, plan))(b)
	orFail(grid.Await(b.Context(), s, plan.Name))(b)
}

func BenchmarkWideTLS(b *testing.B) {
	tuneGarbageCollector()
	secret, file := auth.NewSecret(), filepath.Join(b.TempDir(), "secret")
	orFail(0, os.WriteFile(file, []byte(secret), 0o600))(b)
	node := clustertest.Serve(b, 1, "--secret-file", file)[0]
	b.Run("plain", func(b *testing.B) { reportOrders(b, clustertest.Dial(b, node.URL()), 1000) })
	b.Run("tls", func(b *testing.B) {
		reportOrders(b, clustertest.Dial(b, node.URL()+"?ca="+orFail(auth.NewIdentity(secret))(b).Fingerprint()), 1000)
	})
}

// BenchmarkWideSnapshot times small writes among 1,000,000 entries, while large
// ones fill the log until two snapshots have been taken.
func BenchmarkWideSnapshot(b *testing.B) {
	node := clustertest.Serve(b, 1)[0]
	s, filler := clustertest.Dial(b, node.URL()), clustertest.Dial(b, node.URL())
	fillWithOrders(b, s, 1_000_000)
	ctx, stop := context.WithCancel(b.Context())
	var filling sync.WaitGroup
	defer filling.Wait()
	defer stop()
	filling.Go(func() {
		large := space.WriteOp{Type: "Filler", Unique: "one", Replace: true, Fields: space.NewFields(space.F("text", strings.Repeat("x", 256<<10)))}
		for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
			_, err = space.Do(ctx, filler, large)
		}
	})
	var times []time.Duration
	for snapshots := map[string]bool{}; len(snapshots) < 4; { // the first was there, and the last has only begun
		for _, name := range orFail(filepath.Glob(filepath.Join(node.Dir, "raft", "snapshots", "*")))(b) {
			snapshots[strings.TrimSuffix(name, filepath.Ext(name))] = true
		}
		for range 50 {
			began := time.Now()
			orFail(space.Do(ctx, s, space.WriteOp{Type: "Probe"}))(b)
			times = append(times, time.Since(began))
		}
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
}

// BenchmarkWideRules writes events that each of many rules has to read.
func BenchmarkWideRules(b *testing.B) {
	const events = 20_000
	for _, rules := range []int{10, 100} {
		b.Run(fmt.Sprint(rules), func(b *testing.B) {
			s := clustertest.Dial(b, clustertest.Serve(b, 1).URL())
			for i := range rules {
				deployText(b, s, fmt.Sprintf("r%d.siddhi", i),
					fmt.Sprintf("define stream Order (state string); from Order select count() as n having n == %d insert into Counted;", events))
			}
			began := time.Now()
			fillWithOrders(b, s, events)
			for range rules {
				orFail(s.Do(b.Context(), space.Command{Ops: []space.Op{space.TakeOp{Search: space.Find(space.Match("Counted"), 1)}}, Wait: space.Forever}))(b)
			}
			b.ReportMetric(float64(events*rules)/time.Since(began).Seconds(), "rule-events/s")
		})
	}
}

// BenchmarkWideConsole runs orders beside 1,000,000 waiting entries, without and
// with a page that refreshes as a browser's does.
func BenchmarkWideConsole(b *testing.B) {
	tuneGarbageCollector()
	s := clustertest.Dial(b, clustertest.Serve(b, 1).URL())
	deployText(b, s, "d.yaml", "name: d\nworkflows: {Order: {steps: {NEW: {to: CLOSED, hosts: [none]}}}}")
	fillWithOrders(b, s, 1_000_000)
	browser := http.Client{Jar: orFail(cookiejar.New(nil))(b)}
	get := func(url string) {
		if response, err := browser.Get(url); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
	}
	get(orFail(console.Link(b.Context(), s.URL()))(b))
	for range 3 {
		b.Run("closed", func(b *testing.B) { reportOrders(b, s, 1000) })
		b.Run("open", func(b *testing.B) {
			go func() {
				for ; b.Context().Err() == nil; time.Sleep(2 * time.Second) {
					get("http://" + s.URL().Addresses[0] + "/deployments/d")
				}
			}()
			reportOrders(b, s, 1000)
		})
	}
}

// BenchmarkWideDistance runs three nodes, in this process, with 2 ms there and
// back between any two of them and the client.
func BenchmarkWideDistance(b *testing.B) {
	tuneGarbageCollector()
	var first *cluster.Node
	for range 3 {
		front, back := orFail(net.Listen("tcp", "127.0.0.1:0"))(b), orFail(net.Listen("tcp", "127.0.0.1:0"))(b)
		b.Cleanup(func() { _ = front.Close() })
		orFail(0, back.Close())(b)
		go delayConnections(front, back.Addr().String(), time.Millisecond)
		config := cluster.Config{Listen: back.Addr().String(), Advertise: front.Addr().String()}
		if first == nil {
			first = clustertest.Start(b, config)
		} else {
			config.Join = first.URL()
			clustertest.Start(b, config)
		}
	}
	clustertest.AwaitVoters(b, first, 3)
	for _, inFlight := range []int{1, 1000, 10_000} {
		b.Run(fmt.Sprint(inFlight), func(b *testing.B) { reportOrders(b, clustertest.Dial(b, first.URL()), inFlight) })
	}
}

func delayConnections(listener net.Listener, target string, delay time.Duration) {
	for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
		if far, err := net.Dial("tcp", target); err == nil {
			go copyLater(far, near, delay)
			go copyLater(near, far, delay)
		}
	}
}

func copyLater(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	defer close(chunks)
	go func() {
		defer to.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the reader of the other direction sees the failure
		}
	}()
	for buffer := make([]byte, 256<<10); ; {
		n, err := from.Read(buffer)
		if chunks <- (chunk{slices.Clone(buffer[:n]), time.Now().Add(delay)}); err != nil {
			return
		}
	}
}
