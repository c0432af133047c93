package registry

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
)

// Limits that keep an artifact, and an event, within one entry.
const (
	maxFields     = space.MaxEntrySize / 2
	maxLifecycles = 16
	maxLabel      = 256
)

// A request is either kind of change.
type request struct {
	Operation                   Operation
	Artifact, Lifecycle, Action string
	FromState, Check, Rule      string
	Since                       int64
	Fields                      space.Fields
	Before                      time.Time
}

// readRequest decodes an ArtifactChange or a LifecycleChange, and checks its
// form. The type decides which operations it can ask for, since grants are on
// types.
func readRequest(typeName string, fields space.Fields) (r request, err error) {
	if typeName == space.TypeOf[ArtifactChange]() {
		var c ArtifactChange
		err = fields.Decode(&c)
		r = request{Operation: c.Operation, Artifact: c.Artifact, Lifecycle: c.Lifecycle, Fields: c.Fields, Before: c.Before, Rule: fields.Get("rule").Text()}
		if known := []Operation{OpCreate, OpUpdate, OpDelete, OpAttach, OpDetach, OpPrune}; err == nil && !slices.Contains(known, c.Operation) {
			err = space.ErrInvalid.Errorf("an ArtifactChange's operation is create, update, delete, attach, detach or prune, not %.40q", c.Operation)
		}
	} else {
		var c LifecycleChange
		err = fields.Decode(&c)
		r = request{Artifact: c.Artifact, Lifecycle: c.Lifecycle, Action: c.Action, FromState: c.FromState, Check: c.Check, Rule: c.Rule, Since: c.Since}
		if r.Operation = c.operation(); err == nil && r.Operation == "" {
			err = space.ErrInvalid.Errorf("a LifecycleChange needs either an action or a check; vote goes with an action, and undo with a vote or a check")
		}
	}
	switch {
	case err != nil:
	case r.Artifact == "":
		err = space.ErrInvalid.Errorf("the change needs the name of an artifact")
	case max(len(r.Artifact), len(r.Lifecycle), len(r.Action), len(r.FromState), len(r.Check), len(r.Rule)) > space.MaxNameSize:
		err = space.ErrTooLarge.Errorf("a name in the change is over the limit of %d bytes", space.MaxNameSize)
	case r.Fields.Size() > maxFields:
		err = space.ErrTooLarge.Errorf("the fields of %s are over the limit of 512 KiB", r.Artifact)
	}
	return r, err
}

func (c *LifecycleChange) operation() Operation {
	switch acts, checks := c.Action != "" && c.Check == "", c.Check != "" && c.Action == "" && !c.Vote; {
	case checks && c.Undo:
		return OpUncheck
	case checks:
		return OpCheck
	case acts && c.Vote && c.Undo:
		return OpUnvote
	case acts && c.Vote:
		return OpVote
	case acts && !c.Undo:
		return OpTransition
	default:
		return ""
	}
}

// checkLabel refuses a name that would not show as one short line.
func checkLabel(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > maxLabel || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return space.ErrInvalid.Errorf("%.60q is not a name: use 1 to %d bytes of text, on one line", name, maxLabel)
	}
	return nil
}

// A decision applies one request. It is pure: all that it needs is in it.
type decision struct {
	request
	now time.Time
	// token is that of the request's writer.
	token      space.Token
	lifecycles map[string]Lifecycle
	// artifact is zero if there is none. It and its stays become what the
	// request makes of them, and mean nothing after a refusal.
	artifact Artifact
	stays    []Stay
	// event starts with what the request says.
	event Event
}

// decide applies the request, or records in the event why it is refused.
func (d *decision) decide() {
	d.stays = d.artifact.Stays()
	d.event.Lifecycle, d.event.State = cmp.Or(d.Lifecycle, d.artifact.Lifecycle), d.artifact.State
	if refusal := d.apply(); refusal != nil {
		d.event.Refused, d.event.Code = refusal.Message[:min(len(refusal.Message), 4096)], refusal.Code
		d.event.Refused = strings.ToValidUTF8(d.event.Refused, "")
		return
	}
	d.artifact.setStays(d.stays)
}

func (d *decision) apply() *space.Error {
	switch {
	case d.Operation == OpPrune:
		return d.prune()
	case d.Operation == OpCreate:
		return d.create()
	case d.artifact.Name == "":
		return errNoArtifact(d.Artifact)
	case d.Operation == OpUpdate:
		return d.update()
	case d.Operation == OpDelete:
		return nil
	case d.Operation == OpAttach:
		return d.attach()
	case d.Operation == OpDetach:
		return d.detach()
	}
	stay, state, refusal := d.pick()
	switch {
	case refusal != nil:
		d.event.Gate = GateState
		return refusal
	case d.Check != "":
		return d.check(stay, &state, state.item(d.Check))
	case d.Operation == OpTransition:
		return d.move(stay, &state, state.transition(d.Action))
	default:
		return d.vote(stay, state.transition(d.Action))
	}
}

func (d *decision) prune() *space.Error {
	if !d.token.Grants.Admin && d.token.Name != space.System {
		return space.ErrDenied.Errorf("token %q lacks the admin grant, which pruning needs", d.token.Name)
	} else if d.Before.IsZero() || d.Artifact != AllArtifacts {
		return space.ErrInvalid.Errorf("pruning needs the artifact %q, and a time in the field before", AllArtifacts)
	}
	d.event.Fields = space.NewFields(space.F("before", d.Before))
	return nil
}

func (d *decision) create() *space.Error {
	if d.artifact.Name != "" {
		return space.ErrExists.Errorf("artifact %s already exists", d.Artifact)
	} else if err := checkLabel(d.Artifact); err != nil {
		return space.AsError(err)
	} else if d.Artifact == AllArtifacts {
		return space.ErrInvalid.Errorf("the name %s stands for all artifacts", AllArtifacts)
	}
	if d.Lifecycle != "" {
		if refusal := d.attach(); refusal != nil {
			return refusal
		}
	}
	d.artifact.Name = d.Artifact
	return d.update()
}

func (d *decision) update() *space.Error {
	var removed []string
	for name, value := range d.Fields.All() {
		if value.IsNull() {
			removed = append(removed, name)
		}
	}
	if d.artifact.Fields = d.artifact.Fields.Merge(d.Fields).Without(removed...); d.artifact.Fields.Size() > maxFields {
		return space.ErrTooLarge.Errorf("the fields of %s would be over the limit of 512 KiB", d.Artifact)
	}
	d.event.Fields = d.Fields
	return nil
}

func (d *decision) attached() int {
	return slices.IndexFunc(d.stays, func(s Stay) bool { return s.Lifecycle == d.Lifecycle })
}

func (d *decision) attach() *space.Error {
	lifecycle, deployed := d.lifecycles[d.Lifecycle]
	switch {
	case !deployed:
		return space.ErrInvalid.Errorf("there is no lifecycle %.80q: deploy a descriptor that has it; %s", d.Lifecycle, descriptor.Suggest(d.Lifecycle, sortedKeys(d.lifecycles)))
	case d.attached() >= 0:
		return space.ErrExists.Errorf("%s already has the lifecycle %s", d.Artifact, d.Lifecycle)
	case len(d.stays) == maxLifecycles:
		return space.ErrTooLarge.Errorf("%s is at the limit of %d lifecycles", d.Artifact, maxLifecycles)
	}
	d.stays, d.event.State = append(d.stays, Stay{Lifecycle: d.Lifecycle, State: lifecycle.Initial, Since: d.nextSince()}), lifecycle.Initial
	return nil
}

func (d *decision) detach() *space.Error {
	i := d.attached()
	if i < 0 {
		return space.ErrInvalid.Errorf("%s does not have the lifecycle %.80q", d.Artifact, d.Lifecycle)
	}
	d.event.From, d.event.State = d.stays[i].State, ""
	d.stays = slices.Delete(d.stays, i, i+1)
	return nil
}

func (d *decision) nextSince() int64 {
	since := d.now.UnixMilli()
	for _, stay := range d.stays {
		since = max(since, stay.Since+1)
	}
	return since
}

// pick returns the one stay that a LifecycleChange fits.
func (d *decision) pick() (picked *Stay, state State, refusal *space.Error) {
	for i := range d.stays {
		stay := &d.stays[i]
		if d.Lifecycle != "" && d.Lifecycle != stay.Lifecycle {
			continue
		}
		fitting, misfit := d.fit(stay)
		switch {
		case misfit != nil:
			refusal = cmp.Or(refusal, misfit)
		case picked != nil:
			return nil, state, space.ErrInvalid.Errorf("the change fits both %s and %s: name the lifecycle", picked.Lifecycle, stay.Lifecycle)
		default:
			picked, state = stay, fitting
		}
	}
	switch {
	case picked != nil:
		d.event.Lifecycle, d.event.State = picked.Lifecycle, picked.State
		return picked, state, nil
	case refusal != nil:
		return nil, state, refusal
	case d.Lifecycle != "":
		return nil, state, space.ErrInvalid.Errorf("%s does not have the lifecycle %.80q", d.Artifact, d.Lifecycle)
	default:
		return nil, state, space.ErrInvalid.Errorf("%s has no lifecycle: attach one with `space registry attach %[1]s LIFECYCLE`", d.Artifact)
	}
}

func (d *decision) fit(stay *Stay) (State, *space.Error) {
	lifecycle, deployed := d.lifecycles[stay.Lifecycle]
	switch state := lifecycle.State(stay.State); {
	case d.FromState != "" && d.FromState != stay.State:
		return state, space.ErrConflict.Errorf("%s is in %s, not %.80s", d.Artifact, stay.State, d.FromState)
	case d.Since != 0 && d.Since != stay.Since:
		return state, space.ErrConflict.Errorf("the change is for an earlier stay of %s in %s", d.Artifact, stay.State)
	case !deployed:
		return state, space.ErrConflict.Errorf("the lifecycle %s of %s is no longer deployed", stay.Lifecycle, d.Artifact)
	case state.Name == "":
		return state, space.ErrConflict.Errorf("%s is in %s, which %s no longer has: restore the state, or detach the lifecycle", d.Artifact, stay.State, stay.Lifecycle)
	case d.Check != "" && state.item(d.Check) == nil:
		items := names(state.Items, func(item CheckItem) string { return item.Name })
		return state, space.ErrConflict.Errorf("%s is in %s, which has no item %.80q; it has: %s", d.Artifact, stay.State, d.Check, listed(items))
	case d.Check == "" && state.transition(d.Action) == nil:
		return state, space.ErrConflict.Errorf("%s is in %s, which has no action %.80s; it has: %s", d.Artifact, stay.State, d.Action, listed(state.actions()))
	default:
		return state, nil
	}
}

// authorize refuses a token that has none of roles.
func (d *decision) authorize(what string, roles []string, closed bool) *space.Error {
	if !closed && admits(roles, &d.token) {
		return nil
	}
	if d.event.Gate = GateRoles; closed {
		return space.ErrDenied.Errorf("the permissions of %s admit nobody", what)
	}
	return space.ErrDenied.Errorf("%s takes one of the roles %s, and token %q has: %s", what, listed(roles), d.token.Name, listed(d.token.Roles))
}

func (d *decision) move(stay *Stay, state *State, t *Transition) *space.Error {
	d.event.Action = t.Action
	if refusal := d.authorize(t.Action, t.Roles, t.Closed); refusal != nil {
		return refusal
	}
	if shut := t.obstacles(state, stay, d.artifact.Fields, d.now); len(shut) > 0 {
		d.event.Gate = shut[0].Gate
		return space.ErrConflict.Errorf("%s of %s is blocked: %s", t.Action, d.Artifact, strings.Join(names(shut, func(o Obstacle) string { return o.Reason }), "; "))
	}
	d.event.From, d.event.State, d.event.NotRun = stay.State, t.To, t.NotRun
	if stay.Since = d.nextSince(); t.To != stay.State {
		stay.State, stay.Checked, stay.Votes = t.To, nil, nil
	}
	return nil
}

func (d *decision) check(stay *Stay, state *State, item *CheckItem) *space.Error {
	d.event.Item = item.Name
	stay.Checked = slices.DeleteFunc(stay.Checked, func(name string) bool { return name == item.Name })
	if d.Operation == OpUncheck && state.blocksWhileTicked(item.Name) {
		return d.authorize("unticking "+item.Name, item.Roles, item.Closed)
	} else if d.Operation == OpUncheck {
		return nil
	}
	stay.Checked = append(stay.Checked, item.Name)
	return d.authorize("ticking "+item.Name, item.Roles, item.Closed)
}

func (d *decision) vote(stay *Stay, t *Transition) *space.Error {
	ballot := Ballot{Action: t.Action, By: d.token.Name}
	d.event.Action = t.Action
	stay.Votes = slices.DeleteFunc(stay.Votes, func(b Ballot) bool { return b == ballot })
	switch {
	case d.Operation == OpUnvote:
		return nil
	case t.Votes == 0:
		d.event.Gate = GateState
		return space.ErrConflict.Errorf("%s from %s takes no votes", t.Action, stay.State)
	case len(stay.Votes) >= 2*mostVotes:
		return space.ErrTooLarge.Errorf("%s is at the limit of %d votes in one state", d.Artifact, 2*mostVotes)
	}
	stay.Votes = append(stay.Votes, ballot)
	return d.authorize("voting for "+t.Action, t.VoteRoles, false)
}
