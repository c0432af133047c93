package registry

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// ParseXML reads a lifecycle in WSO2's XML. The file's name is for errors.
// Lifecycle.Warnings says what in it is not run.
func ParseXML(file string, data []byte) (Lifecycle, error) {
	root, err := parseElements(file, data)
	if err != nil {
		return Lifecycle{}, err
	}
	r := &reader{file: file}
	charts := root.all("configuration", "lifecycle", "scxml")
	if root.name != "aspect" || len(charts) != 1 {
		if slices.ContainsFunc(root.all("configuration"), func(e *element) bool { return e.attributes["type"] == "resource" }) {
			r.failf(root, "the configuration is a resource in WSO2's registry: put its <lifecycle> in its place")
		}
		r.failf(root, "a lifecycle is one <scxml> in <aspect>, <configuration> and <lifecycle>")
		return Lifecycle{}, r.err
	}
	var known []string
	for _, e := range r.only(charts[0], "state") {
		if id := r.label(e, "id"); slices.Contains(known, id) {
			r.failf(e, "there are two states %q", id)
		}
		known = append(known, e.attributes["id"])
	}
	lifecycle := Lifecycle{Name: root.attributes["name"], Initial: r.stateName(charts[0], "initialstate", known)}
	for _, e := range charts[0].all("state") {
		lifecycle.States = append(lifecycle.States, r.state(e, known))
	}
	if r.err != nil {
		return Lifecycle{}, r.err
	}
	return lifecycle, nil
}

func (r *reader) stateName(e *element, attribute string, known []string) string {
	name := r.need(e, attribute)
	if r.err == nil && !slices.Contains(known, name) {
		r.failf(e, "the %s %.60q is not a state; %s", attribute, name, descriptor.Suggest(name, known))
	}
	return name
}

func (r *reader) state(e *element, known []string) State {
	r.only(e, "transition", "datamodel", "checkpoints")
	s := State{Name: e.attributes["id"]}
	for _, t := range e.all("transition") {
		if action := r.label(t, "event"); slices.Contains(s.actions(), action) {
			r.failf(t, "state %s has two transitions for the event %q", s.Name, action)
		}
		s.Transitions = append(s.Transitions, Transition{Action: t.attributes["event"], To: r.stateName(t, "target", known)})
	}
	// As in WSO2, only the first block of each name counts.
	blocks := map[string]*element{}
	for _, block := range r.within(e, "datamodel", "data") {
		name := r.need(block, "name")
		if blocks[name] = cmp.Or(blocks[name], block); !slices.Contains(blockNames, name) {
			r.failf(block, "there is no data block %.60q; %s", name, descriptor.Suggest(name, blockNames))
		}
	}
	block := func(name, child string) []*element { return r.only(cmp.Or(blocks[name], new(element)), child) }
	r.items(&s, block("checkItems", "item"))
	r.permissions(&s, block("transitionPermission", "permission"))
	r.approvals(&s, block("transitionApproval", "approval"))
	r.validations(&s, block("transitionValidation", "validation"))
	for _, execution := range block("transitionExecution", "execution") {
		class := r.need(execution, "class")
		for _, t := range r.forEvent(&s, execution) {
			t.NotRun = append(t.NotRun, "the executor "+class[strings.LastIndex(class, ".")+1:])
		}
	}
	for _, script := range block("transitionScripts", "js") {
		for _, t := range r.forEvent(&s, script) {
			for _, place := range script.children {
				t.NotRun = append(t.NotRun, strings.TrimSpace("the "+place.name+" script "+place.attributes["function"]))
			}
		}
	}
	for _, checkpoint := range r.within(e, "checkpoints", "checkpoint") {
		s.Checkpoints = append(s.Checkpoints, r.checkpoint(checkpoint))
	}
	return s
}

// The last two are forms of WSO2's own console, and have no bearing on gates.
var blockNames = []string{
	"checkItems", "transitionPermission", "transitionApproval", "transitionValidation", "transitionExecution", "transitionScripts",
	"transitionUI", "transitionInput",
}

// forEvent returns the transitions that an element applies to.
func (r *reader) forEvent(s *State, e *element) (transitions []*Transition) {
	events := []string{r.need(e, "forEvent")}
	if !slices.Contains(s.actions(), events[0]) {
		events = splitList(events[0])
	}
	for _, event := range events {
		if i := slices.Index(s.actions(), event); i >= 0 {
			transitions = append(transitions, &s.Transitions[i])
		} else {
			r.failf(e, "the forEvent %.60q is not an event of state %s, which has: %s", event, s.Name, listed(s.actions()))
		}
	}
	return transitions
}

func (r *reader) items(s *State, items []*element) {
	for _, e := range items {
		r.only(e, "permissions", "validations", "js")
		item := CheckItem{Name: r.label(e, "name")}
		for _, permission := range r.within(e, "permissions", "permission") {
			item.Roles = append(item.Roles, splitList(r.need(permission, "roles"))...)
			item.Closed = len(item.Roles) == 0
		}
		if slices.ContainsFunc(s.Items, func(other CheckItem) bool { return other.Name == item.Name }) {
			r.failf(e, "state %s has two items %q", s.Name, item.Name)
		}
		s.Items = append(s.Items, item)
		for _, t := range r.forEvent(s, e) {
			t.Checks = append(t.Checks, item.Name)
		}
	}
	for _, e := range items {
		r.validations(s, r.within(e, "validations", "validation"))
	}
}

func (r *reader) permissions(s *State, permissions []*element) {
	for _, e := range permissions {
		for _, t := range r.forEvent(s, e) {
			roles := splitList(r.need(e, "roles"))
			if t.Roles != nil || t.Closed { // several entries are intersected
				roles = slices.DeleteFunc(roles, func(role string) bool { return !slices.Contains(t.Roles, role) })
			}
			if t.Roles, t.Closed = roles, len(roles) == 0; t.Closed {
				t.Roles = nil
			}
		}
	}
}

func (r *reader) approvals(s *State, approvals []*element) {
	for _, e := range approvals {
		for _, t := range r.forEvent(s, e) {
			votes, err := strconv.Atoi(strings.TrimSpace(r.need(e, "votes")))
			if err != nil || votes < 0 || votes > mostVotes {
				r.failf(e, "votes must be a whole number from 0 to %d, not %.40q", mostVotes, e.attributes["votes"])
			} else if t.Votes > 0 {
				r.failf(e, "the event %s has two approvals", t.Action)
			}
			t.Votes, t.VoteRoles = votes, splitList(e.attributes["roles"])
		}
	}
}

func (r *reader) validations(s *State, validations []*element) {
	for _, e := range validations {
		for _, t := range r.forEvent(s, e) {
			parameters := map[string]string{}
			for _, parameter := range e.all("parameter") {
				parameters[r.need(parameter, "name")] = cmp.Or(parameter.attributes["value"], strings.TrimSpace(string(parameter.text)))
			}
			t.Validators = append(t.Validators, newValidator(strings.TrimSpace(r.need(e, "class")), parameters, s.Items))
		}
	}
}

func (r *reader) checkpoint(e *element) Checkpoint {
	c := Checkpoint{Name: r.label(e, "id"), Colour: e.attributes["durationColour"]}
	boundaries := e.all("boundary")
	if len(boundaries) != 1 {
		r.failf(e, "checkpoint %s needs one <boundary>", c.Name)
	} else if c.Min, c.Max = r.duration(boundaries[0], "min"), r.duration(boundaries[0], "max"); c.Max <= c.Min {
		r.failf(e, "the max of checkpoint %s must be above its min", c.Name)
	}
	return c
}

var durationPattern = regexp.MustCompile(`^\d+d:\d+h:\d+m:\d+s$`)

func (r *reader) duration(e *element, attribute string) space.Duration {
	text := strings.TrimSpace(r.need(e, attribute))
	total, err := space.ParseDuration(strings.ReplaceAll(text, ":", ""))
	if err != nil || !durationPattern.MatchString(text) {
		r.failf(e, "%s must be a duration such as 1d:0h:00m:20s, not %.40q", attribute, text)
	}
	return space.Duration(total)
}
