//go:build faults

package system

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// faults are those in force. The suite sets them with lines, first from
// $SPACE_FAULTS, where semicolons separate them, and then from standard input:
//
//	clock 1h       skews the wall clock
//	slow 20ms      delays each sync
//	room BYTES     fills the disk, but for so many bytes
//	mute ADDRESS   loses what is sent to a node
//	deaf ADDRESS   loses what comes back from it
//	heal           ends all of the above but the skew
//	cut PERCENT    cuts the power; that share of the unsynced sectors survives
//
// The process ends with its standard input, so that none outlives the suite.
var faults = struct {
	sync.Mutex
	skew, slow time.Duration
	limited    bool
	room       int64
	mute, deaf map[string]bool
}{mute: map[string]bool{}, deaf: map[string]bool{}}

func init() {
	script, controlled := os.LookupEnv("SPACE_FAULTS")
	if !controlled {
		return
	}
	for line := range strings.SplitSeq(script, ";") {
		obey(line)
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			obey(lines.Text())
		}
		os.Exit(0)
	}()
}

func obey(line string) {
	verb, argument, _ := strings.Cut(line, " ")
	if verb == "cut" {
		cutPower(must(strconv.Atoi(argument)))
	}
	faults.Lock()
	defer faults.Unlock()
	switch verb {
	case "":
	case "clock":
		faults.skew = must(time.ParseDuration(argument))
	case "slow":
		faults.slow = must(time.ParseDuration(argument))
	case "room":
		faults.limited, faults.room = true, int64(must(strconv.Atoi(argument)))
	case "mute":
		faults.mute[argument] = true
	case "deaf":
		faults.deaf[argument] = true
	case "heal":
		faults.slow, faults.limited = 0, false
		clear(faults.mute)
		clear(faults.deaf)
	default:
		panic(fmt.Sprintf("unknown fault %q", line))
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Now reads the skewed wall clock.
func Now() time.Time {
	faults.Lock()
	defer faults.Unlock()
	return time.Now().Add(faults.skew)
}
