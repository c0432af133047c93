package collection

import (
	"container/list"
	"strings"
)

// recency orders the keys of a collection that has MaxItems, stalest first.
//
// It need not hear of expiry: items expire in this same order, so the keys of
// expired items are the first to be evicted, to no effect.
type recency struct {
	order    list.List
	elements map[string]*list.Element
}

func (r *recency) touch(key string) {
	if e := r.elements[key]; e != nil {
		r.order.MoveToBack(e)
		return
	}
	key = strings.Clone(key) // so that the reply that it came in can be freed
	r.elements[key] = r.order.PushBack(key)
}

func (r *recency) forget(key string) {
	if e := r.elements[key]; e != nil {
		r.order.Remove(e)
		delete(r.elements, key)
	}
}

// evict forgets and returns the stalest key, if there are more than limit.
func (r *recency) evict(limit int) (key string, ok bool) {
	if len(r.elements) <= limit {
		return "", false
	}
	key, _ = r.order.Front().Value.(string)
	r.forget(key)
	return key, true
}
