package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tuplegrid/tuplegrid/cluster"
	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var (
	activityTimeFlag   = flag.Duration("activity.time", 2*time.Minute, "how long BenchmarkActivityIntake writes")
	activityBudgetFlag = flag.String("activity.budget", "128MiB", "the store's budget in BenchmarkActivityIntake")
	activityCountFlag  = flag.Int64("activity.count", 5_000_000, "how many activities BenchmarkActivityLookUp searches")
)

func deployActivityText(t testing.TB, s space.Space, text string) {
	t.Helper()
	plan, err := cluster.Loader().Load(descriptor.Source{Files: fstest.MapFS{"a.yaml": {Data: []byte(text)}}, File: "a.yaml"})
	if err != nil {
		t.Fatal(err)
	} else if _, err := grid.Deploy(t.Context(), s, plan); err != nil {
		t.Fatal(err)
	} else if _, err := grid.Await(t.Context(), s, plan.Name); err != nil {
		t.Fatal(err)
	}
}

const activitiesPerUnit = 4

func servedConversation(n int64) activity.Context {
	r := rand.NewPCG(uint64(n), 0)
	return activity.Context{Type: activity.Conversation, Value: fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64())}
}

// servedUnit returns what the collector records of a request that makes one
// call. Its ids are random, as real ones are, so they do not compress.
func servedUnit(n int64) activity.Unit {
	conversation, now := servedConversation(n), time.Now().UnixMilli()
	served, called := strconv.FormatUint(rand.Uint64(), 16), strconv.FormatUint(rand.Uint64(), 16)
	of := func(typeName, service, operation, id string, after int64) activity.Activity {
		a := activity.Activity{Type: typeName, ServiceType: service, Operation: operation, Timestamp: now + after}
		if a.IsRequest() {
			a.Context = []activity.Context{{Type: activity.Message, Value: id}, conversation}
		} else {
			a.Context, a.ReplyToID = []activity.Context{conversation}, id
		}
		if service == "orders" {
			a.Principal = "customer-" + strconv.FormatInt(n*7919%10_000, 10)
		}
		return a
	}
	return activity.Unit{Origin: activity.Origin{Host: "web-1"}, Activities: []activity.Activity{
		of(activity.RequestReceived, "orders", "POST /orders", served, 0), of(activity.RequestSent, "stock", http.MethodGet, called, 1),
		of(activity.ResponseReceived, "stock", http.MethodGet, called, 1+n%20), of(activity.ResponseSent, "orders", "POST /orders", served, 2+n%30),
	}}
}

// floodActivity stores units from four writers, as fast as the space takes them,
// until more says no. It counts the activities that were confirmed.
func floodActivity(ctx context.Context, s space.Space, confirmed *atomic.Int64, more func() bool) error {
	const batch = 250
	var next atomic.Int64
	var writers errgroup.Group
	for range 4 {
		writers.Go(func() error {
			for more() {
				units, end := make([]activity.Unit, batch), next.Add(batch)
				for i := range units {
					units[i] = servedUnit(end - batch + int64(i))
				}
				err := activity.Store(ctx, s, units)
				for ; errors.Is(err, space.ErrFull) && more(); err = activity.Store(ctx, s, units) {
					time.Sleep(50 * time.Millisecond)
				}
				if err == nil {
					confirmed.Add(batch * activitiesPerUnit)
				} else if !errors.Is(err, space.ErrFull) {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

// activityMetric returns the value of the first of a node's metrics that matches
// a pattern, or -1.
func activityMetric(t testing.TB, p *clustertest.Process, pattern string) float64 {
	t.Helper()
	_, text := activityRequest(t, p, http.MethodGet, "/metrics", "")
	match := regexp.MustCompile(`(?m)^` + pattern + `\S* (\S+)$`).FindStringSubmatch(text)
	if match == nil {
		return -1
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

func awaitActivityPacked(t testing.TB, s space.Space) (status archive.Status) {
	t.Helper()
	clustertest.Await(t, "all activity to be packed", func() bool {
		var err error
		status, err = archive.StatusOf(t.Context(), s)
		return err == nil && status.Pending == 0
	})
	return status
}

// BenchmarkActivityIntake floods one durable node, and reports its peak memory in
// each quarter of the run.
func BenchmarkActivityIntake(b *testing.B) {
	for name, text := range map[string]string{"store": "name: none", "monitoring": analysis.Descriptor} {
		b.Run(name, func(b *testing.B) {
			node := clustertest.Serve(b, 1)[0]
			s := clustertest.Dial(b, node.URL())
			deployActivityText(b, s, "name: limits\nactivity: {budget: "+*activityBudgetFlag+"}")
			deployActivityText(b, s, text)
			var confirmed atomic.Int64
			began, flooded := time.Now(), make(chan error, 1)
			go func() {
				flooded <- floodActivity(b.Context(), s, &confirmed, func() bool { return time.Since(began) < *activityTimeFlag })
			}()
			var peaks [4]float64
			for ; time.Since(began) < *activityTimeFlag; time.Sleep(500 * time.Millisecond) {
				quarter := min(4*time.Since(began) / *activityTimeFlag, 3)
				peaks[quarter] = max(peaks[quarter], activityMetric(b, node, "process_resident_memory_bytes")/(1<<20))
			}
			if err := <-flooded; err != nil {
				b.Fatal(err)
			}
			status := awaitActivityPacked(b, s)
			if b.ReportMetric(float64(status.Stored)/time.Since(began).Seconds(), "activities/s"); status.Stored != confirmed.Load() {
				b.Fatalf("%d activities were confirmed, and %d stored", confirmed.Load(), status.Stored)
			}
			b.ReportMetric(float64(status.Bytes)/float64(status.Activities), "B/activity")
			b.ReportMetric(float64(status.Evicted), "evicted")
			for i, peak := range peaks {
				b.ReportMetric(peak, fmt.Sprint("MB-q", i+1))
			}
		})
	}
}

// BenchmarkActivityLookUp finds random conversations from another process, with
// nothing cached.
func BenchmarkActivityLookUp(b *testing.B) {
	s := clustertest.Dial(b, clustertest.Serve(b, 1).URL())
	deployActivityText(b, s, "name: store\nactivity: {}")
	var confirmed atomic.Int64
	if err := floodActivity(b.Context(), s, &confirmed, func() bool { return confirmed.Load() < *activityCountFlag }); err != nil {
		b.Fatal(err)
	} else if status := awaitActivityPacked(b, s); status.Activities < *activityCountFlag {
		b.Fatalf("the store holds too little: %+v", status)
	}
	for name, lookUp := range map[string]func(activity.Context) (bool, error){
		"context": func(c activity.Context) (bool, error) {
			found, err := archive.Find(b.Context(), s, archive.Query{Contexts: []activity.Context{c}})
			return len(found) == activitiesPerUnit, err
		},
		"trace": func(c activity.Context) (bool, error) {
			trace, err := analysis.TraceOf(b.Context(), s, c)
			return len(trace.Tasks) == 1, err
		},
	} {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				if found, err := lookUp(servedConversation(rand.Int64N(*activityCountFlag / activitiesPerUnit * 9 / 10))); err != nil || !found {
					b.Fatalf("a conversation was not found whole: %v", err)
				}
				times = append(times, time.Since(began))
			}
			b.ReportMetric(slices.Max(times).Seconds()*1000, "max-ms")
		})
	}
}
