package console

import (
	"errors"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/analysis"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// graphSpan is how far back the dependency graph looks.
const graphSpan = 15 * time.Minute

func showActivity(v *visit) error {
	var page struct {
		Store          archive.Status
		Monitored      bool
		Times          *chart
		Situations     []collection.Item
		Severity, Text string
	}
	page.Severity, page.Text = v.FormValue("severity"), v.FormValue("text")
	var err error
	if page.Store, err = archive.StatusOf(v.ctx, v.space); !errors.Is(err, space.ErrNotFound) {
		v.tolerate(err)
	}
	times, err := collection.Read(v.ctx, v.space, analysis.ResponseTimes, collection.Query{Max: 1000})
	if page.Monitored = !errors.Is(err, space.ErrNotFound) && v.tolerate(err); !page.Monitored {
		return v.render("activity", "Activity", page)
	}
	page.Times = timeChart("Average response time, in milliseconds", responseTimes(times)...)
	situations, err := collection.Read(v.ctx, v.space, analysis.Situations, collection.Query{Reverse: true})
	v.tolerate(err)
	situations = slices.DeleteFunc(situations, func(s collection.Item) bool {
		return page.Severity != "" && s.Fields.Get("severity").Text() != page.Severity ||
			!strings.Contains(strings.ToLower(s.Fields.Get("subject").Text()+" "+s.Fields.Get("description").Text()), strings.ToLower(page.Text))
	})
	page.Situations = situations[:min(len(situations), pageSize)]
	return v.render("activity", "Activity", page)
}

// responseTimes returns a series for each operation, the busiest first.
func responseTimes(items []collection.Item) (all []series) {
	for _, item := range items {
		name := strings.TrimSpace(item.Fields.Get("serviceType").Text() + " " + item.Fields.Get("operation").Text() + " " + item.Fields.Get("fault").Text())
		i := slices.IndexFunc(all, func(s series) bool { return s.Name == name })
		if i < 0 {
			i, all = len(all), append(all, series{Name: name})
		}
		all[i].Points = append(all[i].Points, point{float64(item.Time.UnixMilli()), item.Fields.Get("average").Float()})
	}
	slices.SortStableFunc(all, func(a, b series) int { return len(b.Points) - len(a.Points) })
	all = all[:min(len(all), maxSeries)]
	slices.SortFunc(all, func(a, b series) int { return strings.Compare(a.Name, b.Name) }) // so that colours stay put
	return all
}

func resolveSituation(v *visit) error {
	id, err := space.ParseID(v.FormValue("id"))
	if err != nil {
		return err
	} else if err := collection.Remove(v.ctx, v.space, analysis.Situations, id); err != nil {
		return err
	}
	return v.done("/activity", "Resolved the situation.")
}

// A call is one line of a trace.
type call struct {
	*analysis.Node
	Indent string
}

func showServices(v *visit) error {
	var page struct {
		Context string
		Calls   []call
		Graph   template.HTML
	}
	if page.Context = strings.TrimSpace(v.FormValue("context")); page.Context != "" {
		trace, err := analysis.TraceOf(v.ctx, v.space, activity.Context{Value: page.Context})
		v.tolerate(err)
		for depth, node := range trace.All() {
			page.Calls = append(page.Calls, call{node, strings.Repeat("\u2003\u2003", depth)})
		}
		return v.render("trace", "Call trace", page)
	}
	graph, err := analysis.GraphOf(v.ctx, v.space, analysis.Scope{From: time.Now().Add(-graphSpan)})
	if v.tolerate(err) && len(graph.Operations) > 0 {
		var svg strings.Builder
		v.tolerate(graph.WriteSVG(&svg, 0))
		page.Graph = template.HTML(svg.String()) // it comes from html/template
	}
	return v.render("services", "Services", page)
}

func showRules(v *visit) (err error) {
	var page struct {
		Services    []grid.WorkerStatus
		Networks    []*diagram
		Collections []collection.Summary
	}
	workers, err := grid.Status(v.ctx, v.space, "")
	if err == nil {
		page.Networks, err = drawNetworks(v, workers)
	}
	v.tolerate(err)
	page.Services = slices.DeleteFunc(workers, func(w grid.WorkerStatus) bool { return w.Kind != rules.Kind })
	page.Collections, err = collection.List(v.ctx, v.space)
	v.tolerate(err)
	return v.render("rules", "Rules and networks", page)
}

func showCollection(v *visit) (err error) {
	page := struct {
		Name, Where string
		Items       []collection.Item
	}{Name: v.FormValue("name"), Where: v.FormValue("where")}
	page.Items, err = collection.Read(v.ctx, v.space, page.Name, collection.Query{Where: page.Where, Max: maxRows, Reverse: true})
	v.tolerate(err)
	return v.render("collection", "Collection "+page.Name, page)
}
