// Package analysis turns stored activity into call traces and a graph of the
// services that depend on each other. It also holds the descriptor that gives
// response times and SLA situations.
package analysis

import (
	"cmp"
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/activity"
)

// A step is a call, with its steps, or any other activity as a task.
type step struct {
	// A call has at least one of its two sides.
	client, server side
	task           *activity.Activity
	// elapsed is a task's time since the activity before it in its unit.
	elapsed int64
	unit    *activity.Unit
	parent  *step
	steps   []*step
}

// A side is a call as its client or its server saw it.
type side struct{ request, response *activity.Activity }

// duration returns the time from the request to the response, if there was one.
func (s side) duration() (millis int64, ok bool) {
	if s.request == nil || s.response == nil {
		return 0, false
	}
	return s.response.Timestamp - s.request.Timestamp, true
}

// first returns the activity with which the step began.
func (s *step) first() *activity.Activity { return cmp.Or(s.task, s.client.request, s.server.request) }

// named returns the request that names a call. The server knows its name best.
func (s *step) named() *activity.Activity { return cmp.Or(s.server.request, s.client.request) }

func (s *step) adopt(child *step) {
	child.parent, s.steps = s, append(s.steps, child)
}

func (s *step) within(other *step) bool {
	for s != nil && s != other {
		s = s.parent
	}
	return s != nil
}

// A forest is the steps of some units.
type forest struct {
	// roots are the steps that no call is known to contain.
	roots []*step
	calls []*step
	// at gives the call that each activity began, ended or happened in.
	at map[*activity.Activity]*step
	// unanswered holds the sides that a response in a later unit may end.
	unanswered map[requestID]*side
}

type requestID struct {
	sent bool
	id   string
}

// grow finds the calls in units, and joins their clients to their servers.
func grow(units []activity.Unit) *forest {
	units = slices.DeleteFunc(slices.Clone(units), func(u activity.Unit) bool { return len(u.Activities) == 0 })
	slices.SortStableFunc(units, func(a, b activity.Unit) int { return cmp.Compare(a.Activities[0].Timestamp, b.Activities[0].Timestamp) })
	f := &forest{at: map[*activity.Activity]*step{}, unanswered: map[requestID]*side{}}
	for i := range units {
		f.addUnit(&units[i])
	}
	f.join(func(a *activity.Activity) string { return a.MessageID() })
	f.join(func(a *activity.Activity) string { return a.ServiceType + "\x00" + a.Operation })
	return f
}

func (f *forest) addUnit(u *activity.Unit) {
	var exchanges activity.Exchanges[*step]
	var serving, sent *step // the innermost call being served, and the last request sent
	add := func(s *step) {
		if s.unit = u; serving != nil {
			serving.adopt(s)
		} else {
			f.roots = append(f.roots, s)
		}
	}
	for i := range u.Activities {
		a := &u.Activities[i]
		switch {
		case a.Type == activity.RequestReceived && sent != nil && sent.server.request == nil && sameRequest(sent.client.request, a):
			serving = sent
			f.open(&exchanges, sent, &sent.server, a)
		case a.Type == activity.RequestReceived:
			call := new(step)
			add(call)
			serving, f.calls = call, append(f.calls, call)
			f.open(&exchanges, call, &call.server, a)
		case a.Type == activity.RequestSent:
			sent = new(step)
			add(sent)
			f.calls = append(f.calls, sent)
			f.open(&exchanges, sent, &sent.client, a)
		case a.IsResponse():
			f.answer(&exchanges, a)
			for serving != nil && serving.server.response != nil {
				serving = serving.parent
			}
		default:
			f.at[a] = serving
			add(&step{task: a, elapsed: a.Timestamp - u.Activities[max(i-1, 0)].Timestamp})
		}
	}
}

func sameRequest(sent, received *activity.Activity) bool {
	return sent.MessageID() != "" && sent.MessageID() == received.MessageID() ||
		sent.ServiceType == received.ServiceType && sent.Operation == received.Operation
}

func (f *forest) open(exchanges *activity.Exchanges[*step], call *step, s *side, request *activity.Activity) {
	s.request, f.at[request] = request, call
	exchanges.Open(request, call)
	if id := request.MessageID(); id != "" {
		f.unanswered[requestID{request.Type == activity.RequestSent, id}] = s
	}
}

func (f *forest) answer(exchanges *activity.Exchanges[*step], response *activity.Activity) {
	toClient := response.Type == activity.ResponseReceived
	s := f.unanswered[requestID{toClient, response.ReplyToID}]
	if call, ok := exchanges.Close(response); ok && toClient {
		s = &call.client
	} else if ok {
		s = &call.server
	}
	if s != nil && s.response == nil {
		s.response, f.at[response] = response, f.at[s.request]
	}
}

// join makes one call of each request that was sent in one place and received
// in another, where the two have the same key.
func (f *forest) join(keyOf func(*activity.Activity) string) {
	clients := map[string][]*step{}
	for _, call := range f.calls {
		if call.server.request == nil {
			key := keyOf(call.client.request)
			clients[key] = append(clients[key], call)
		}
	}
	delete(clients, "")
	joined := map[*step]bool{}
	f.roots = slices.DeleteFunc(f.roots, func(root *step) bool {
		if root.server.request == nil || root.client.request != nil {
			return false
		}
		key := keyOf(root.server.request)
		waiting := clients[key]
		if len(waiting) == 0 || !mayServe(root, waiting[0]) {
			return false
		}
		call := waiting[0]
		call.server, clients[key], joined[root] = root.server, waiting[1:], true
		f.at[call.server.request], f.at[call.server.response] = call, call
		for _, child := range root.steps {
			if call.adopt(child); child.task != nil {
				f.at[child.task] = call
			}
		}
		return true
	})
	f.calls = slices.DeleteFunc(f.calls, func(call *step) bool { return joined[call] })
}

// mayServe reports whether nothing rules out that root served a client's call.
// Requests with different ids are the same only if their times agree.
func mayServe(root, call *step) bool {
	sent, received := call.client, root.server.request
	overlap := received.Timestamp >= sent.request.Timestamp && (sent.response == nil || received.Timestamp <= sent.response.Timestamp)
	return !call.within(root) && (overlap || sent.request.MessageID() == received.MessageID())
}
