//go:build unix

package faults

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tuplegrid/tuplegrid/cluster/internal/loopback"
)

// A fault harms a settled cluster. The round then heals it.
type fault func(r *rig, dice *rand.Rand)

var faults = map[string]fault{
	"kill-leader": func(r *rig, dice *rand.Rand) {
		r.leader().stop(syscall.SIGKILL)
		linger(dice)
	},
	"kill-two": func(r *rig, dice *rand.Rand) {
		for _, n := range r.others(r.victim(dice)) {
			n.stop(syscall.SIGKILL)
			time.Sleep(upTo(dice, 300*time.Millisecond))
		}
	},
	"power-cut": func(r *rig, dice *rand.Rand) {
		cutPower(50, r.victim(dice))
		linger(dice)
	},
	"blackout":      func(r *rig, _ *rand.Rand) { cutPower(0, r.nodes...) },
	"torn-blackout": func(r *rig, dice *rand.Rand) { cutPower(dice.IntN(100), r.nodes...) },
	"pause": func(r *rig, dice *rand.Rand) {
		n := r.victim(dice)
		n.signal(syscall.SIGSTOP)
		time.Sleep(time.Second)
		linger(dice)
		n.signal(syscall.SIGCONT)
	},
	"partition": func(r *rig, dice *rand.Rand) {
		n := r.victim(dice)
		for _, other := range r.others(n) {
			cutLink(n, other)
			cutLink(other, n)
		}
		linger(dice)
	},
	"one-way-partition": func(r *rig, dice *rand.Rand) {
		n, outward := r.victim(dice), dice.IntN(2) == 0
		for _, other := range r.others(n) {
			if outward {
				cutLink(n, other)
			} else {
				cutLink(other, n)
			}
		}
		linger(dice)
	},
	"bridge": func(r *rig, dice *rand.Rand) {
		leader := r.leader()
		other := r.others(leader)[dice.IntN(2)]
		cutLink(leader, other)
		cutLink(other, leader)
		linger(dice)
	},
	"slow-follower": func(r *rig, dice *rand.Rand) {
		leader := r.leader()
		r.others(leader)[dice.IntN(2)].tell("slow", 50*time.Millisecond+upTo(dice, 200*time.Millisecond))
		linger(dice)
		leader.stop(syscall.SIGKILL)
	},
	"slow-leader": func(r *rig, dice *rand.Rand) { r.loseUnsyncedAppend(func() { linger(dice) }) },
	"clock-jump": func(r *rig, dice *rand.Rand) {
		for _, n := range r.nodes {
			n.setClock(upTo(dice, 2*time.Hour) - time.Hour)
		}
		time.Sleep(upTo(dice, 500*time.Millisecond))
		r.victim(dice).stop(syscall.SIGKILL)
	},
	"full-disk": func(r *rig, dice *rand.Rand) {
		r.victim(dice).tell("room", dice.IntN(2)*dice.IntN(200_000))
		linger(dice)
	},
	"rolling-restart": func(r *rig, _ *rand.Rand) { r.restartEach() },
	"remove-and-join": func(r *rig, dice *rand.Rand) {
		n := r.victim(dice)
		r.space("cluster", "remove", n.name)
		n.awaitExit()
		r.check(os.RemoveAll(n.dir))
	},
	"wipe-in-partition": func(r *rig, dice *rand.Rand) {
		n := r.victim(dice)
		n.stop(syscall.SIGKILL)
		r.check(os.RemoveAll(n.dir))
		n.start()
		time.Sleep(upTo(dice, 300*time.Millisecond))
		survivors := r.others(n)
		cutLink(survivors[0], survivors[1])
		cutLink(survivors[1], survivors[0])
		linger(dice)
	},
	"new-address": func(r *rig, dice *rand.Rand) {
		n := r.victim(dice)
		n.stop(syscall.SIGTERM)
		n.address = loopback.Address(r.t)
	},
	"flipped-bit": flipBit,
}

func faultNames() []string { return slices.Sorted(maps.Keys(faults)) }

func upTo(dice *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(d)))
}

// linger lets a fault last, at times for less than an election takes.
func linger(dice *rand.Rand) { time.Sleep(300*time.Millisecond + upTo(dice, 1200*time.Millisecond)) }

// victim returns the leader two times in three.
func (r *rig) victim(dice *rand.Rand) *node {
	leader := r.leader()
	return append(r.others(leader), leader, leader, leader, leader)[dice.IntN(6)]
}

// cutLink loses all that one node sends to another, whichever of them dialled.
func cutLink(from, to *node) {
	from.tell("mute", to.address)
	to.tell("deaf", from.address)
}

func cutPower(survivingPercent int, nodes ...*node) {
	for _, n := range nodes {
		n.tell("slow 5ms") // so that the cut is likely to find a write in progress
	}
	time.Sleep(50 * time.Millisecond)
	for _, n := range nodes {
		n.tell("cut", survivingPercent)
	}
	for _, n := range nodes {
		n.awaitExit()
	}
}

// loseUnsyncedAppend slows the leader's disk for a while, and cuts its power.
// The one follower that may have its last append then stays out of the election.
func (r *rig) loseUnsyncedAppend(meanwhile func()) {
	leader := r.leader()
	ahead, behind := r.others(leader)[0], r.others(leader)[1]
	leader.tell("mute", behind.address)
	leader.tell("slow 200ms")
	time.Sleep(50 * time.Millisecond) // for the node to hear of it
	meanwhile()
	leader.tell("cut 0")
	leader.awaitExit()
	ahead.stop(syscall.SIGKILL)
	leader.start()
	r.await("node "+leader.name+" to be ready", leader.isReady)
}

func (r *rig) restartEach() {
	for _, n := range r.nodes {
		n.stop(syscall.SIGTERM)
		n.start()
		r.await("node "+n.name+" to be ready", n.isReady)
	}
}

// flipBit damages a stopped node. Unless the bit is of no use, or has a second
// copy, the node must refuse to start and touch nothing. It is then replaced.
func flipBit(r *rig, dice *rand.Rand) {
	n := r.victim(dice)
	n.stop(syscall.SIGKILL)
	files := r.filesIn(filepath.Join(n.dir, "raft"))
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(p string) bool { return len(bytes.TrimRight(files[p], "\x00")) == 0 })
	path := paths[int(dice.Uint32())%len(paths)]
	files[path][int(dice.Uint32())%len(bytes.TrimRight(files[path], "\x00"))] ^= 1 << dice.IntN(8)
	r.check(os.WriteFile(path, files[path], 0o600))

	logged := len(n.log())
	n.start()
	cmd := n.cmd
	for deadline := time.Now().Add(time.Minute); !n.hasExited() && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if n.isReady() {
			return
		}
	}
	n.awaitExit()
	if said := n.log()[logged:]; cmd.ProcessState.ExitCode() != 2 || !strings.Contains(said, "damaged data") || !strings.Contains(said, "--join") {
		r.t.Fatalf("with a bit of %s flipped, the node gave neither the cause nor the way out:\n%s", path, said)
	} else if !maps.EqualFunc(files, r.filesIn(filepath.Join(n.dir, "raft")), bytes.Equal) {
		r.t.Fatalf("with a bit of %s flipped, the node changed its files", path)
	}
	r.check(os.RemoveAll(n.dir))
}

func (r *rig) filesIn(dir string) map[string][]byte {
	files := map[string][]byte{}
	r.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}
