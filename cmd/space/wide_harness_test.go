package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/clustertest"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A wideFeature is timed at each of its sizes, on a new node.
type wideFeature struct {
	name  string
	sizes []int
	// prepare fills the node. The function that it returns gives each run its job.
	// Neither is timed.
	prepare func(n *wideNode, size int) func(run int) wideJob
}

// A wideJob is one piece of work, as each interface does it. An interface that
// lacks the feature is nil.
type wideJob struct {
	// inGo must return want, and the output of the others must have mark that often.
	// A job without a mark is checked by after alone.
	want      int
	mark      string
	inGo      func() int
	cli, http func() []byte
	// after, unless nil, checks the job's effect and undoes it. It is not timed.
	after func()
}

// through returns a function that does the job and counts its results, or nil.
func (j wideJob) through(way string) func() int {
	printed := map[string]func() []byte{"cli": j.cli, "http": j.http}[way]
	if way == "go" {
		return j.inGo
	} else if printed == nil {
		return nil
	}
	return func() int {
		if output := printed(); j.mark != "" {
			return bytes.Count(output, []byte(j.mark))
		}
		return 0
	}
}

func always(job wideJob) func(int) wideJob { return func(int) wideJob { return job } }

// BenchmarkWideFeatures times every feature through the Go client, the space
// program and HTTP, as FEATURE/SIZE/INTERFACE. One caller repeats a job for a
// second, and at least three times, after one run that is reported apart since
// it may build an index. With fewer than 100 runs, p99 is the slowest.
func BenchmarkWideFeatures(b *testing.B) {
	tuneGarbageCollector()
	for _, feature := range slices.Concat(entryFeatures, platformFeatures) {
		b.Run(feature.name, func(b *testing.B) {
			for _, size := range feature.sizes {
				b.Run(strconv.Itoa(size), func(b *testing.B) {
					n := &wideNode{B: b, space: clustertest.Dial(b, clustertest.Serve(b, 1).URL())}
					jobs := feature.prepare(n, size)
					for _, way := range []string{"go", "cli", "http"} {
						if jobs(0).through(way) != nil {
							b.Run(way, func(leaf *testing.B) {
								n.B = leaf
								n.measure(jobs, way)
								n.B = b
							})
						}
					}
				})
			}
		})
	}
}

// A wideNode is a `space serve` process, and the benchmark that is using it.
type wideNode struct {
	*testing.B
	space *client.Client
	runs  int
}

func (n *wideNode) measure(jobs func(int) wideJob, way string) {
	once := func() float64 {
		n.runs++
		job := jobs(n.runs)
		do, began := job.through(way), time.Now()
		got := do()
		took := time.Since(began)
		if job.mark != "" || job.after == nil {
			n.expect("results", got, job.want)
		}
		if job.after != nil {
			job.after()
		}
		return took.Seconds() * 1000
	}
	n.ReportMetric(once(), "first-ms")
	var times []float64
	for began := time.Now(); len(times) < 3 || time.Since(began) < time.Second; {
		times = append(times, once())
	}
	slices.Sort(times)
	n.ReportMetric(times[len(times)/2], "p50-ms")
	n.ReportMetric(times[len(times)*99/100], "p99-ms")
	n.ReportMetric(float64(len(times)), "runs")
	n.ReportMetric(0, "ns/op") // hides it
}

func (n *wideNode) expect(what string, got, want int) {
	n.Helper()
	if got != want {
		n.Fatalf("got %d %s, want %d", got, what, want)
	}
}

// do applies a command, and returns its last result.
func (n *wideNode) do(ops ...space.Op) space.Result {
	n.Helper()
	return orFail(space.Do(n.Context(), n.space, ops...))(n).Last()
}

// fill writes count entries, at the least cost.
func (n *wideNode) fill(count int, write func(i int) space.WriteOp) {
	const batch = 5000
	for done := 0; done < count; done += batch {
		ops := make([]space.Op, min(batch, count-done))
		for i := range ops {
			ops[i] = write(done + i)
		}
		n.do(ops...)
	}
}

// run runs the space program, and returns its output.
func (n *wideNode) run(input string, args ...string) []byte {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(n.Context(), "space", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "SPACE_URL="+n.space.URL().String()), strings.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		n.Fatalf("space %v: %v: %s", args, err, &complaint)
	}
	return output
}

func (n *wideNode) command(args ...string) func() []byte {
	return func() []byte { return n.run("", args...) }
}

// open makes a request, such as "GET /v1/quota", on a connection that is kept.
func (n *wideNode) open(line, body string) io.ReadCloser {
	method, path, _ := strings.Cut(line, " ")
	request := orFail(http.NewRequestWithContext(n.Context(), method, "http://"+n.space.URL().Addresses[0]+path, strings.NewReader(body)))(n)
	request.Header.Set("Authorization", "Bearer "+n.space.URL().Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		n.Fatal(err)
	} else if response.StatusCode >= http.StatusBadRequest {
		n.Fatalf("%s: %s", line, orFail(io.ReadAll(response.Body))(n))
	}
	return response.Body
}

func (n *wideNode) call(line, body string) []byte {
	response := n.open(line, body)
	defer response.Close()
	return orFail(io.ReadAll(response))(n)
}

func (n *wideNode) request(line, body string) func() []byte {
	return func() []byte { return n.call(line, body) }
}

var morePattern = regexp.MustCompile(`"more":true(?:,"next":"(\d+)")?}\s*$`)

// pages is request, repeated for as long as there are more entries.
func (n *wideNode) pages(line, body string) func() []byte {
	return func() (all []byte) {
		for after := ""; ; {
			all = append(all, n.call(line+after, body)...)
			if more := morePattern.FindSubmatch(all[max(len(all)-64, 0):]); more == nil {
				return all
			} else if more[1] != nil {
				after = "&after=" + string(more[1])
			}
		}
	}
}

// events is request, for the data of the first so many server-sent events.
func (n *wideNode) events(line string, count int) func() []byte {
	return func() (all []byte) {
		stream := n.open(line, "")
		defer stream.Close()
		for lines, got := bufio.NewScanner(stream), 0; got < count && lines.Scan(); {
			if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
				all, got = append(all, data...), got+1
			}
		}
		return all
	}
}
