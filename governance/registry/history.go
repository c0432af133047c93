package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// An Event is one line of an artifact's history.
type Event struct {
	Artifact  string    `json:"artifact"`
	Time      time.Time `json:"time"`
	Operation Operation `json:"operation"`
	Lifecycle string    `json:"lifecycle,omitempty"`
	Action    string    `json:"action,omitempty"`
	// Item names the check item or the checkpoint.
	Item string `json:"item,omitempty"`
	From string `json:"from,omitempty"`
	// State is the artifact's state after the event.
	State  string       `json:"state,omitempty"`
	Fields space.Fields `json:"fields,omitzero" space:"fields,omitempty"`
	// NotRun names the executors and scripts that WSO2 would have run.
	NotRun []string `json:"notRun,omitempty"`
	// By names the token that asked, and Request is the entry that it wrote.
	// Rule is that entry's own word for the rule that wrote it.
	By      string `json:"by"`
	Rule    string `json:"rule,omitempty"`
	Request int64  `json:"request"`
	// Refused says why the change was not made, Code is the class of that, and
	// Gate the gate, if it was one.
	Refused string     `json:"refused,omitempty"`
	Code    space.Code `json:"code,omitempty"`
	Gate    Gate       `json:"gate,omitempty"`
}

// EntryType implements space.Typed.
func (Event) EntryType() string { return "space.ArtifactEvent" }

// History returns what was done to an artifact, and refused, oldest first. It
// outlasts the artifact.
func History(ctx context.Context, s space.Space, name string) ([]Event, error) {
	events, err := readValues[Event](ctx, s, space.Eq("artifact", name))
	if err == nil && len(events) == 0 {
		_, err = Get(ctx, s, name)
	}
	return events, err
}

// String describes the event in a few words.
func (e Event) String() string {
	text := e.describe()
	if e.Rule != "" {
		text += " (rule " + e.Rule + ")"
	}
	if len(e.NotRun) > 0 {
		text += "; not run: " + listed(e.NotRun)
	}
	return text
}

func (e *Event) describe() string {
	if e.Refused != "" {
		return "refused: " + e.Refused
	}
	switch e.Operation {
	case OpTransition:
		return fmt.Sprintf("%s: %s → %s", e.Action, e.From, e.State)
	case OpCreate:
		if e.State == "" {
			return "created"
		}
		return "created in " + e.State
	case OpAttach:
		return fmt.Sprintf("attached %s, in %s", e.Lifecycle, e.State)
	case OpDetach:
		return "detached " + e.Lifecycle
	case OpDelete:
		return "deleted"
	case OpCheck:
		return "ticked " + e.Item
	case OpUncheck:
		return "unticked " + e.Item
	case OpVote:
		return "voted for " + e.Action
	case OpUnvote:
		return "withdrew a vote for " + e.Action
	case OpCheckpoint:
		return fmt.Sprintf("reached the checkpoint %s in %s", e.Item, e.State)
	case OpPrune:
		return "dropped the history before " + e.Fields.Get("before").Time().Format(time.RFC3339)
	default:
		return fmt.Sprintf("updated %s", e.Fields)
	}
}
