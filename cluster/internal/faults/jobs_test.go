//go:build unix

package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A Job is claimed and then finished, which writes an Effect, or fails for good,
// expires or is cancelled.
type Job struct {
	Number  int
	Padding string
}

// An Effect says under which claim a job was finished.
type Effect struct {
	Number int
	Fence  int64
}

const expiredQueue = "expired-jobs"

// jobs records what the callers were told about the jobs.
type jobs struct {
	mu        sync.Mutex
	written   []int
	cancelled []int
	finished  []int
	fences    map[int][]uint64 // of every claim that was granted
}

func startJobs(l *load) *jobs {
	j := &jobs{fences: map[int][]uint64{}}
	number := 0
	l.repeat(3*time.Millisecond, func(c *caller) {
		number++
		j.produce(c, number)
	})
	for range 3 {
		l.repeat(5*time.Millisecond, j.work)
	}
	return j
}

func (j *jobs) note(list *[]int, number int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	*list = append(*list, number)
}

func (j *jobs) produce(c *caller, number int) {
	write, kind := must(space.NewWrite(Job{number, strings.Repeat("x", c.dice.IntN(4000))})), c.dice.IntN(10)
	switch kind {
	case 0:
		write.TTL = time.Millisecond + upTo(c.dice, 20*time.Millisecond)
	case 1:
		write.Delay = 10 * time.Millisecond
	}
	reply, ok := c.do(command(write))
	if !ok {
		return
	} else if j.note(&j.written, number); kind != 1 {
		return
	}
	if _, ok := c.do(command(space.CancelOp{ID: reply.Last().ID}), space.ErrNotFound); ok {
		j.note(&j.cancelled, number)
	}
}

func (j *jobs) claim(c *caller, template space.Template, lease time.Duration) (space.Claim, int, bool) {
	reply, ok := c.do(space.Command{Ops: []space.Op{space.ClaimOp{Search: space.Find(template, 1), Lease: lease}}, Wait: 100 * time.Millisecond})
	if !ok || len(reply.Last().Entries) == 0 {
		return space.Claim{}, 0, false
	}
	claim, number := claimOf(reply.Last().Entries[0]), valuesOf[Job](reply.Last().Entries)[0].Number
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fences[number] = append(j.fences[number], claim.Fence)
	return claim, number, true
}

func (j *jobs) work(c *caller) {
	kind, lease := c.dice.IntN(10), 300*time.Millisecond
	if kind == 0 {
		lease = 5 * time.Millisecond
	}
	claim, number, ok := j.claim(c, space.Match("Job"), lease)
	if !ok {
		return
	} else if kind == 0 { // the worker stalls, until the job has been claimed again
		j.claim(c, space.Template{Type: "Job", ID: claim.ID}, 50*time.Millisecond)
	} else if kind == 1 {
		c.do(command(space.FailOp{Claim: claim, Permanent: true}), space.ErrClaimLost)
		return
	}
	effect := must(space.NewWrite(Effect{number, int64(claim.Fence)}))
	if _, ok := c.do(command(space.CompleteOp{Claim: claim}, effect), space.ErrClaimLost); ok {
		j.note(&j.finished, number)
	}
}

// check empties the space of jobs, and checks that each had exactly one fate:
// written = finished + dead + expired + cancelled + present.
func (j *jobs) check(r *rig, s space.Space) error {
	all := space.Match("Job")
	reply, err := space.Do(r.t.Context(), s,
		space.ReadOp{Search: space.Find(all, 1e6), Status: space.AnyStatus}, space.ClearOp{Templates: []space.Template{all}, Status: space.AnyStatus})
	if r.check(err); reply.Results[0].More {
		return errors.New("too many jobs are left to check")
	}
	fates := map[int][]string{}
	add := func(fate string, numbers ...int) {
		for _, number := range numbers {
			fates[number] = append(fates[number], fate)
		}
	}
	for _, job := range valuesOf[Job](reply.Results[0].Entries) {
		add("present or dead", job.Number)
	}
	for _, job := range valuesOf[Job](r.drain(s, space.Template{Queue: expiredQueue})) {
		add("expired", job.Number)
	}
	add("cancelled", j.cancelled...)
	var problems []error
	for _, effect := range valuesOf[Effect](r.drain(s, space.Match("Effect"))) {
		if add("finished", effect.Number); uint64(effect.Fence) != slices.Max(append(j.fences[effect.Number], 0)) {
			problems = append(problems, fmt.Errorf("job %d was finished under the stale claim %d of %d", effect.Number, effect.Fence, j.fences[effect.Number]))
		}
	}
	for _, number := range j.finished {
		if !slices.Contains(fates[number], "finished") {
			problems = append(problems, fmt.Errorf("the effect of job %d was lost", number))
		}
	}
	for _, number := range j.written {
		if len(fates[number]) == 0 {
			problems = append(problems, fmt.Errorf("job %d was lost", number))
		} else if len(fates[number]) > 1 {
			problems = append(problems, fmt.Errorf("job %d was repeated: it is %q", number, fates[number]))
		}
		delete(fates, number)
	}
	for number := range fates {
		problems = append(problems, fmt.Errorf("job %d was stored, though it was refused", number))
	}
	return errors.Join(problems[:min(len(problems), 10)]...)
}

// checkLedger checks the same sum by the space's own counts, over all types.
func checkLedger(r *rig, s space.Space) error {
	reply, err := space.Do(r.t.Context(), s, space.StatsOp{})
	r.check(err)
	stats := reply.Last().Stats
	accounted := stats.Taken + stats.Expired + stats.Cancelled
	for _, t := range stats.Types {
		if !space.IsPlatformType(t.Name) {
			accounted += t.Ready + t.Claimed + t.Delayed + t.BackingOff + t.Dead
		}
	}
	if accounted != stats.Written {
		return fmt.Errorf("%d entries were written, and %d are accounted for", stats.Written, accounted)
	}
	return nil
}
