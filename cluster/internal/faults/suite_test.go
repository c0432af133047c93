//go:build unix

package faults

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// A trial runs rounds of load on a rig, and checks each.
type trial struct {
	*rig
	checker  space.Space
	deployed *deployed
	rounds   int
	calls    int64
}

func newTrial(r *rig) *trial {
	tr := &trial{rig: r, checker: r.dial(), deployed: deploy(r)}
	_, err := space.Do(r.t.Context(), tr.checker, space.SubscribeOp{Name: expiredQueue, Templates: []space.Template{space.Match("Job")}, On: space.Expired, Durable: true})
	r.check(err)
	return tr
}

// round does some harm under load, heals the cluster, and checks the outcome.
func (tr *trial) round(harm func()) {
	tr.t.Helper()
	tr.rounds++
	l := &load{rig: tr.rig, round: tr.rounds}
	tr.t.Cleanup(l.stop) // if the test ends in mid-round
	registers, jobs := startRegisters(l), startJobs(l)
	tr.deployed.start(l)
	progress := func() {
		enough := l.calls.Load() + 150
		tr.await("the clients to make progress", func() bool { return l.calls.Load() > enough || l.stopped.Load() })
	}
	progress()
	harm()
	tr.heal()
	tr.settle()
	progress()
	l.stop()
	tr.calls += l.calls.Load()
	tr.check(errors.Join(registers.check(tr.rig, tr.checker), jobs.check(tr.rig, tr.checker), tr.deployed.collect(tr.rig, tr.checker), checkLedger(tr.rig, tr.checker)))
	if tr.t.Failed() {
		tr.t.FailNow()
	}
}

func (tr *trial) finish() {
	tr.deployed.finish(tr.rig, tr.checker)
	tr.t.Logf("%d rounds: %d calls, %d orders closed, %d rule firings", tr.rounds, tr.calls, tr.deployed.closed, tr.deployed.fired)
}

func TestSeededFaultsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	tr := newTrial(newRig(t))
	var deck []string
	for round := 1; round <= *rounds; round++ {
		dice := rand.New(rand.NewPCG(*seed, uint64(round)))
		if len(deck) == 0 { // so that each fault has its turn
			deck = faultNames()
			dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		name := deck[0]
		if deck = deck[1:]; *only != "" {
			name = *only
		}
		if faults[name] == nil {
			t.Fatalf("-only must be one of %q", faultNames())
		}
		t.Logf("%s seed %d, round %d: %s", time.Now().Format(time.TimeOnly), *seed, round, name)
		tr.round(func() { faults[name](tr.rig, dice) })
	}
	tr.finish()
}

func TestSuiteCatchesBrokenSafeguards(t *testing.T) {
	for name, b := range breakages {
		t.Run(name, func(t *testing.T) {
			if _, _, err := b.apply(); err != nil {
				t.Fatal(err)
			} else if !*sabotage {
				t.Skip("the breakage still applies; -sabotage builds and runs it")
			}
			// With one large segment, the nodes' own checks do not find lost bytes first.
			output, err := exec.Command(os.Args[0], "-test.run=SeededFaults", "-rounds=10", "-snapshot-bytes=64MiB", "-break="+name, "-only="+b.fault).CombinedOutput()
			findings, _, _ := bytes.Cut(output, []byte("the end of the log of")) // the nodes' own words do not count
			finding := regexp.MustCompile(`.*(` + b.finding + `).*`).Find(findings)
			if err == nil || finding == nil {
				t.Fatalf("the suite did not report %q:\n%s", b.finding, output)
			}
			t.Logf("caught: %s", finding)
		})
	}
}
