package console

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
	"github.com/tuplegrid/tuplegrid/workflow"
)

func deploymentPath(name string) string { return "/deployments/" + url.PathEscape(name) }

type deployment struct {
	Name      string
	Workers   []grid.WorkerStatus
	Workflows []*diagram
}

func listDeployments(v *visit) error {
	var page struct {
		Deployments []deployment
		Hosts       []grid.HostStatus
	}
	workers, err := grid.Status(v.ctx, v.space, "")
	if err != nil {
		return err
	}
	plans, err := space.ReadAll[grid.Plan](v.ctx, v.space)
	v.tolerate(err)
	for _, plan := range plans {
		own := slices.DeleteFunc(slices.Clone(workers), func(w grid.WorkerStatus) bool { return w.Deployment != plan.Value.Name })
		page.Deployments = append(page.Deployments, deployment{Name: plan.Value.Name, Workers: own})
	}
	page.Hosts, err = grid.Hosts(v.ctx, v.space)
	v.tolerate(err)
	return v.render("deployments", "Deployments", page)
}

func (c *console) showDeployment(v *visit) (err error) {
	page := deployment{Name: v.PathValue("name")}
	if page.Workers, err = grid.Status(v.ctx, v.space, page.Name); err != nil {
		return err
	}
	workflows, err := grid.Workflows(v.ctx, v.space, page.Name)
	v.tolerate(err)
	rates := map[string]int64{}
	for _, w := range page.Workers {
		rates[w.Name] = latest(c.meters.rates("worker "+page.Name+"/"+w.Name, w.Done, time.Now()))
	}
	for _, w := range workflows {
		page.Workflows = append(page.Workflows, drawWorkflow(&w, rates))
	}
	return v.render("deployment", page.Name, page)
}

func drawWorkflow(w *grid.Workflow, rates map[string]int64) *diagram {
	d, awaits := &diagram{Title: w.Type}, map[string]string{}
	for _, s := range w.States {
		b := box{Name: s.Name, Caption: humanize.Comma(s.Live), Link: "/entries?" + url.Values{"type": {w.Type}, "where": {w.Field + "=" + s.Name}}.Encode()}
		if awaits[s.Name] = s.Awaits; s.Final {
			b.Class = "final"
		} else {
			b.Caption += fmt.Sprintf(" · %s/s", humanize.Comma(rates[s.Worker]))
		}
		if s.Dead > 0 {
			b.Class, b.Caption = "trouble", b.Caption+" · "+humanize.Comma(s.Dead)+" dead"
		}
		d.Boxes = append(d.Boxes, b)
	}
	for _, t := range w.Transitions {
		d.Arrows = append(d.Arrows, arrow{From: t.From, To: t.To, Label: workflow.Label(t, awaits[t.From])})
	}
	return d.layOut()
}

func steerDeployment(v *visit) (err error) {
	name := v.PathValue("name")
	path, next := name+"/"+v.FormValue("worker"), deploymentPath(name)
	var outcome string
	switch v.FormValue("do") {
	case "pause":
		outcome, err = "Paused "+path, grid.Pause(v.ctx, v.space, path)
	case "resume":
		outcome, err = "Resumed "+path, grid.Resume(v.ctx, v.space, path)
	case "undeploy":
		_, err = grid.Undeploy(v.ctx, v.space, name)
		outcome, next = "Undeployed "+name, "/deployments"
	default:
		instances, notNumber := strconv.Atoi(v.FormValue("instances"))
		if notNumber != nil {
			return space.ErrInvalid.Errorf("The number of instances must be a whole number.")
		}
		outcome, err = fmt.Sprintf("Scaled %s to %d", path, instances), grid.Scale(v.ctx, v.space, path, instances)
	}
	if err != nil {
		return err
	}
	return v.done(next, "%s.", outcome)
}

func showLogs(v *visit) error {
	path := v.PathValue("name") + "/" + v.FormValue("worker")
	logged, err := grid.Logs(v.ctx, v.space, path)
	if err != nil {
		return err
	}
	slices.Reverse(logged)
	return v.render("logs", "Logs of "+path, logged)
}
