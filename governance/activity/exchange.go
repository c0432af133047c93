package activity

import "slices"

// IsRequest reports whether the activity is a RequestSent or a RequestReceived.
func (a *Activity) IsRequest() bool { return a.Type == RequestSent || a.Type == RequestReceived }

// IsResponse reports whether it is a ResponseSent or a ResponseReceived.
func (a *Activity) IsResponse() bool { return a.Type == ResponseSent || a.Type == ResponseReceived }

// Exchanges pairs responses with their requests, and keeps a T for each that is
// open. The zero value is ready to use.
type Exchanges[T any] struct {
	open []exchange[T]
}

type exchange[T any] struct {
	request *Activity
	id      string
	value   T
}

// reach is how many open requests a response is compared with, so that requests
// which are never answered do not make pairing quadratic.
const reach = 1024

// Open notes a request.
func (x *Exchanges[T]) Open(request *Activity, value T) {
	x.open = append(x.open, exchange[T]{request, request.MessageID(), value})
}

// Close ends the request that an activity answers, if any. That is the one that
// its ReplyToID names or, if either has no id, the latest to its operation.
func (x *Exchanges[T]) Close(response *Activity) (value T, ok bool) {
	if !response.IsResponse() {
		return value, false
	}
	for i := len(x.open) - 1; i >= max(0, len(x.open)-reach); i-- {
		if e := x.open[i]; e.answeredBy(response) {
			x.open = slices.Delete(x.open, i, i+1)
			return e.value, true
		}
	}
	return value, false
}

func (e *exchange[T]) answeredBy(response *Activity) bool {
	switch {
	case (e.request.Type == RequestSent) != (response.Type == ResponseReceived):
		return false
	case e.id != "" && response.ReplyToID != "":
		return e.id == response.ReplyToID
	default:
		return e.request.ServiceType == response.ServiceType && e.request.Operation == response.Operation
	}
}
