package console

import (
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/registry"
	"github.com/tuplegrid/tuplegrid/space"
)

// maxRows limits the lists that have no pages.
const maxRows = 200

func listArtifacts(v *visit) (err error) {
	var page struct {
		Filter     registry.Filter
		Artifacts  []registry.Artifact
		Total      int
		Lifecycles []*diagram
	}
	page.Filter = registry.Filter{Lifecycle: v.FormValue("lifecycle"), State: v.FormValue("state")}
	artifacts, err := registry.List(v.ctx, v.space, page.Filter)
	if err != nil {
		return err
	}
	page.Artifacts, page.Total = artifacts[:min(len(artifacts), maxRows)], len(artifacts)
	lifecycles, err := registry.Lifecycles(v.ctx, v.space)
	v.tolerate(err)
	for _, l := range lifecycles {
		page.Lifecycles = append(page.Lifecycles, drawLifecycle(&l, ""))
	}
	return v.render("registry", "Registry", page)
}

func drawLifecycle(l *registry.Lifecycle, current string) *diagram {
	d := &diagram{Title: l.Name}
	for _, s := range l.States {
		b := box{Name: s.Name, Link: "/registry?" + url.Values{"lifecycle": {l.Name}, "state": {s.Name}}.Encode()}
		if s.Name == current {
			b.Class, b.Caption = "current", "current state"
		}
		if s.Name == l.Initial {
			d.Boxes = slices.Insert(d.Boxes, 0, b)
		} else {
			d.Boxes = append(d.Boxes, b)
		}
		for _, t := range s.Transitions {
			d.Arrows = append(d.Arrows, arrow{From: s.Name, To: t.To, Label: t.Action})
		}
	}
	return d.layOut()
}

// A stay is an artifact's place in one of its lifecycles.
type stay struct {
	registry.Stay
	Diagram *diagram
}

func showArtifact(v *visit) (err error) {
	var page struct {
		registry.Report
		Places     []stay
		Attachable []string
		History    []registry.Event
	}
	if page.Report, err = registry.Describe(v.ctx, v.space, v.FormValue("name"), time.Now()); err != nil {
		return err
	}
	lifecycles, err := registry.Lifecycles(v.ctx, v.space)
	v.tolerate(err)
	stays := page.Stays()
	for _, l := range lifecycles {
		if i := slices.IndexFunc(stays, func(s registry.Stay) bool { return s.Lifecycle == l.Name }); i >= 0 {
			page.Places = append(page.Places, stay{stays[i], drawLifecycle(&l, stays[i].State)})
		} else {
			page.Attachable = append(page.Attachable, l.Name)
		}
	}
	history, err := registry.History(v.ctx, v.space, page.Name)
	v.tolerate(err)
	slices.Reverse(history)
	page.History = history[:min(len(history), maxRows)]
	return v.render("artifact", page.Name, page)
}

func changeArtifact(v *visit) error {
	name, lifecycle, next := v.FormValue("name"), v.FormValue("lifecycle"), "/registry/artifact?name="+url.QueryEscape(v.FormValue("name"))
	fields, err := formFields(v.FormValue("fields"), nil)
	if err != nil {
		return err
	}
	var event registry.Event
	if operation := registry.Operation(v.FormValue("operation")); operation != "" {
		event, err = registry.Submit(v.ctx, v.space, registry.ArtifactChange{Operation: operation, Artifact: name, Lifecycle: lifecycle, Fields: fields})
	} else {
		// The stay that the page showed, so that a stale page changes nothing.
		since, notNumber := strconv.ParseInt(v.FormValue("since"), 10, 64)
		if notNumber != nil {
			return space.ErrInvalid.Errorf("The form does not say which stay it is for.")
		}
		event, err = registry.Submit(v.ctx, v.space, registry.LifecycleChange{
			Artifact: name, Lifecycle: lifecycle, Since: since, Action: v.FormValue("transition"), Check: v.FormValue("check"),
			Vote: v.FormValue("vote") != "", Undo: v.FormValue("undo") != "",
		})
	}
	if err != nil {
		return err
	} else if event.Operation == registry.OpDelete {
		next = "/registry"
	}
	return v.done(next, "%s: %s.", name, event)
}
