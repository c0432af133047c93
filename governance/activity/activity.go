// Package activity describes what services did: requests, responses, messages
// and the steps of processes.
//
// An activity is an entry of the type Activity or of a subtype. Those of one
// request form a Unit, and a Context ties units together across services. The
// types here read and write JBoss RTGov's JSON.
//
// Package collector records activity, archive keeps it and looks it up, and
// analysis turns it into call traces and dependency graphs.
package activity

import (
	"cmp"
	"slices"
	"time"

	"github.com/tuplegrid/tuplegrid/space"
)

// Entries is the supertype of all activity.
const Entries = "Activity"

// The standard subtypes.
const (
	RequestSent        = "RequestSent"
	RequestReceived    = "RequestReceived"
	ResponseSent       = "ResponseSent"
	ResponseReceived   = "ResponseReceived"
	MessageSent        = "MessageSent"
	MessageReceived    = "MessageReceived"
	ProcessStarted     = "ProcessStarted"
	ProcessCompleted   = "ProcessCompleted"
	ProcessVariableSet = "ProcessVariableSet"
	LogMessage         = "LogMessage"
	CustomActivity     = "CustomActivity"
)

// A Unit is what one request did in one service.
type Unit struct {
	ID         string     `json:"id"`
	Origin     Origin     `json:"origin,omitzero"`
	Activities []Activity `json:"activityTypes"`
}

// An Origin says where a unit ran.
type Origin struct {
	Principal string `json:"principal,omitempty" space:"principal,omitempty"`
	Thread    string `json:"thread,omitempty" space:"thread,omitempty"`
	Host      string `json:"host,omitempty" space:"host,omitempty"`
	Node      string `json:"node,omitempty" space:"node,omitempty"`
}

// An Activity is one thing that happened. Types says which of the fields go
// with which Type.
type Activity struct {
	Type string `json:"type"`
	// UnitID and UnitIndex are set when the unit is stored.
	UnitID    string `json:"unitId,omitempty"`
	UnitIndex int    `json:"unitIndex,omitempty"`
	// Timestamp is in Unix milliseconds, by the service's clock.
	Timestamp  int64             `json:"timestamp,omitempty"`
	Principal  string            `json:"principal,omitempty"`
	Context    []Context         `json:"context,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`

	ServiceType string `json:"serviceType,omitempty"`
	Interface   string `json:"interface,omitempty"`
	Operation   string `json:"operation,omitempty"`
	Fault       string `json:"fault,omitempty"`
	Internal    bool   `json:"internal,omitempty"`
	// ReplyToID is the Message context of the request that a response answers.
	ReplyToID   string `json:"replyToId,omitempty"`
	Destination string `json:"destination,omitempty"`
	MessageType string `json:"messageType,omitempty"`
	Content     string `json:"content,omitempty"`

	ProcessType   string `json:"processType,omitempty"`
	InstanceID    string `json:"instanceId,omitempty"`
	Version       string `json:"version,omitempty"`
	Status        string `json:"status,omitempty"`
	VariableName  string `json:"variableName,omitempty"`
	VariableType  string `json:"variableType,omitempty"`
	VariableValue string `json:"variableValue,omitempty"`

	Message    string `json:"message,omitempty"`
	Level      string `json:"level,omitempty"`
	CustomType string `json:"customType,omitempty"`

	// Other holds the fields that have no place above, such as those of a
	// subtype of your own. In JSON they stand beside the rest.
	Other space.Fields `json:"-"`
	// Origin is that of the unit. It is set on what is read back.
	Origin Origin `json:"-"`
}

// Time returns the Timestamp.
func (a *Activity) Time() time.Time { return time.UnixMilli(a.Timestamp).UTC() }

// MessageID returns the value of the activity's Message context, or "".
func (a *Activity) MessageID() string {
	if i := slices.IndexFunc(a.Context, func(c Context) bool { return c.Type == Message }); i >= 0 {
		return a.Context[i].Value
	}
	return ""
}

// Has reports whether the activity has a context of c's type and value.
func (a *Activity) Has(c Context) bool {
	return slices.ContainsFunc(a.Context, func(own Context) bool { return own.Key() == c.Key() })
}

// A ContextType says what a Context's value identifies.
type ContextType string

// The types of context.
const (
	// Conversation is a business transaction, across services.
	Conversation ContextType = "Conversation"
	// Endpoint is one instance of a process.
	Endpoint ContextType = "Endpoint"
	// Message is one request, response or message.
	Message ContextType = "Message"
	// Link is a value that ties activities for a short time only.
	Link ContextType = "Link"
)

// Check refuses a type that is neither empty nor one of the four.
func (t ContextType) Check() error {
	switch t {
	case "", Conversation, Endpoint, Message, Link:
		return nil
	default:
		return space.ErrInvalid.Errorf("%.40q is not a type of context: use Conversation, Endpoint, Message or Link", string(t))
	}
}

// A Context ties together the activities that have it.
type Context struct {
	// Type is Conversation if empty.
	Type  ContextType `json:"type,omitempty"`
	Value string      `json:"value"`
	// Timeframe is, at the source of a Link, how many milliseconds it lasts.
	Timeframe int64 `json:"timeframe,omitempty"`
}

// Key returns c in a form that is the same for all contexts that are equal.
func (c Context) Key() Context { return Context{Type: cmp.Or(c.Type, Conversation), Value: c.Value} }
