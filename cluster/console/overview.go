package console

import (
	"fmt"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/cluster/api"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// A concern is something that needs attention, and the page that shows it.
type concern struct{ Text, Link string }

type overviewPage struct {
	Members         []api.Member
	Stats           *space.Stats
	Types           []space.TypeStats
	Entries         int64
	Writing, Taking int64
	Throughput      *chart
	Concerns        []concern
}

func (c *console) overview(v *visit) error {
	stats, err := v.stats()
	if err != nil {
		return err
	}
	page := overviewPage{Stats: stats, Types: usersTypes(stats)}
	page.Members, err = c.Members(v.ctx)
	v.tolerate(err)
	workers, err := grid.Status(v.ctx, v.space, "")
	v.tolerate(err)
	for _, t := range page.Types {
		page.Entries += t.Ready + t.Claimed + t.Delayed + t.BackingOff
	}
	written, taken := c.meters.rates("written", stats.Written, time.Now()), c.meters.rates("taken", stats.Taken, time.Now())
	page.Writing, page.Taking = latest(written), latest(taken)
	page.Throughput = timeChart("Entries a second", series{"written", written}, series{"taken", taken})
	page.findConcerns(workers)
	return v.render("overview", "Overview", page)
}

func (v *visit) stats() (*space.Stats, error) {
	reply, err := space.Do(v.ctx, v.space, space.StatsOp{})
	if err != nil {
		return nil, err
	}
	return reply.Last().Stats, nil
}

func usersTypes(stats *space.Stats) (types []space.TypeStats) {
	for _, t := range stats.Types {
		if !space.IsPlatformType(t.Name) {
			types = append(types, t)
		}
	}
	return types
}

func (p *overviewPage) findConcerns(workers []grid.WorkerStatus) {
	add := func(link, format string, args ...any) {
		p.Concerns = append(p.Concerns, concern{fmt.Sprintf(format, args...), link})
	}
	for _, m := range p.Members {
		if !m.Alive {
			add("/#nodes", "Node %s does not answer", m.Name)
		}
	}
	if s := p.Stats; s.Quota > 0 && s.Bytes > s.Quota/10*8 {
		add("/entries", "The space is at %d%% of its quota", 100*s.Bytes/s.Quota)
	}
	for _, t := range p.Stats.Types {
		if t.Dead > 0 {
			add("/dead?type="+url.QueryEscape(t.Name), "Dead entries of type %s: %s", t.Name, humanize.Comma(t.Dead))
		}
	}
	for _, q := range p.Stats.Queues {
		if q.Dead > 0 {
			add("/dead", "Dead entries in the queue %s: %s", q.Name, humanize.Comma(q.Dead))
		} else if q.Bytes > q.MaxBytes/2 {
			add("/activity/rules", "The queue %s is %d%% full", q.Name, 100*q.Bytes/q.MaxBytes)
		}
	}
	for _, w := range workers {
		for _, text := range []string{w.Problem, w.Warning} {
			if text != "" {
				add(deploymentPath(w.Deployment), "%s/%s: %s", w.Deployment, w.Name, text)
			}
		}
	}
}
