//go:build unix

package faults

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/client"
)

// A Register is an entry that callers read, and swap for another.
type Register struct {
	Name  string
	Value int64
}

// An access reads a register and, unless stores is 0, stores a new value.
type access struct {
	register string
	stores   int64
}

var registerModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		if stores := input.(access).stores; stores != 0 {
			return output == state, stores
		}
		return output == state, state
	},
}

// registers records a history of accesses, for Porcupine.
type registers struct {
	start     time.Time
	mu        sync.Mutex
	histories map[string][]porcupine.Operation
}

func startRegisters(l *load) *registers {
	h := &registers{start: time.Now(), histories: map[string][]porcupine.Operation{}}
	for range 4 {
		l.repeat(10*time.Millisecond, func(c *caller) { h.access(c, c.dice.Int64N(2)*c.dice.Int64()) })
	}
	// These stay with a leader that has been deposed, and would see its stale state.
	for _, n := range l.rig.nodes {
		address := n.address
		c := l.newCaller(client.Config{URL: l.rig.url(n), Patience: 200 * time.Millisecond}, func(a string) bool { return a == address })
		l.callers.Go(func() {
			for ; !l.stopped.Load(); time.Sleep(10 * time.Millisecond) {
				h.access(c, 0, space.ErrUnavailable)
			}
		})
	}
	return h
}

func (h *registers) access(c *caller, stores int64, expected ...space.Code) {
	a := access{strconv.Itoa(c.dice.IntN(3)), stores}
	search := space.Find(space.Match("Register", space.Eq("name", a.register)), 1)
	cmd := command(space.ReadOp{Search: search})
	if stores != 0 {
		cmd = command(space.TakeOp{Search: search}, must(space.NewWrite(Register{a.register, stores})))
	}
	called := time.Since(h.start)
	if reply, ok := c.do(cmd, expected...); ok {
		h.record(c.id, a, called, append(valuesOf[Register](reply.Results[0].Entries), Register{})[0].Value)
	}
}

func (h *registers) record(client int, a access, called time.Duration, found int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.histories[a.register] = append(h.histories[a.register],
		porcupine.Operation{ClientId: client, Input: a, Call: int64(called), Output: found, Return: int64(time.Since(h.start))})
}

// check takes the registers, and checks their histories up to that.
func (h *registers) check(r *rig, s space.Space) error {
	called, final := time.Since(h.start), map[string]int64{}
	for _, register := range valuesOf[Register](r.drain(s, space.Match("Register"))) {
		final[register.Name] = register.Value
	}
	for name := range h.histories {
		h.record(0, access{register: name}, called, final[name])
		if result := porcupine.CheckOperationsTimeout(registerModel, h.histories[name], time.Minute); result != porcupine.Ok {
			return fmt.Errorf("the history of register %s is not linearizable (%s)", name, result)
		}
	}
	return nil
}
