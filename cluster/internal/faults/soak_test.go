//go:build unix

package faults

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// Ballast is offered faster than it is taken, to keep the space at its quota.
type Ballast struct{ Padding string }

func TestResourcesLevelOffUnderLastingLoad(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("give its length with -soak, such as 30m")
	}
	const quota, ballastSize = 32 << 20, 64 << 10
	tr := newTrial(startRig(t, normalProgram))
	ctx := t.Context()
	must(space.Do(ctx, space.OnPlatform(tr.checker), must(space.Put(space.QuotaSetting, space.Setting{Name: space.QuotaSetting, Value: quota}))))

	ballast, offered, refused := Ballast{strings.Repeat("x", ballastSize)}, 0, 0
	samples := map[string][]float64{}
	for end := time.Now().Add(*soakTime); time.Now().Before(end); {
		tr.round(func() {
			for range 150 {
				_, err := space.Write(ctx, tr.checker, ballast)
				if offered += ballastSize; errors.Is(err, space.ErrFull) {
					refused += ballastSize
				} else {
					tr.check(err)
				}
				time.Sleep(40 * time.Millisecond)
			}
			must(space.TakeMany[Ballast](ctx, tr.checker, 60))
		})
		for _, n := range tr.nodes {
			metrics := n.get("/metrics")
			for name, value := range map[string]float64{
				"resident MiB": tr.metric(metrics, "process_resident_memory_bytes") / (1 << 20), "goroutines": tr.metric(metrics, "go_goroutines"),
				"open files": tr.metric(metrics, "process_open_fds"), "disk MiB": sizeOf(n.dir) / (1 << 20),
			} {
				samples[n.name+": "+name] = append(samples[n.name+": "+name], value)
			}
		}
	}
	tr.finish()
	t.Logf("%d times the quota was offered, and %d%% of that refused", offered/quota, 100*refused/offered)
	if offered <= 20*quota || refused == 0 {
		t.Error("the run was too short to offer twenty times the quota")
	}
	for name, values := range samples {
		third := len(values) / 3
		first, middle, last := slices.Max(values[:third]), slices.Max(values[third:2*third]), slices.Max(values[2*third:])
		if t.Logf("%s, the peak of each third: %.0f, %.0f, %.0f", name, first, middle, last); last > 1.15*max(first, middle)+10 {
			t.Errorf("%s did not level off", name)
		}
	}
}

func (r *rig) metric(metrics, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindStringSubmatch(metrics)
	if match == nil {
		r.t.Fatalf("/metrics lacks %s", name)
	}
	return must(strconv.ParseFloat(match[1], 64))
}

func sizeOf(dir string) (size float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error { // files come and go meanwhile
		if info != nil {
			size += float64(info.Size())
		}
		return nil
	})
	return size
}
