package worker

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// exitCheck is how often, in milliseconds, beginLine looks whether the program
// has ended, in case a process that left its group holds the pipes open.
const exitCheck = 100

// beginLine writes the first byte of a line, and waits for the program to react.
func (c *child) beginLine(line []byte) (rest []byte, r reaction) {
	rest, r = line, ended
	withDescriptor(c.stdin, func(in uintptr) {
		// A pipe of one page is writable only while it is empty.
		if _, err := unix.FcntlInt(in, unix.F_SETPIPE_SZ, pipeCapacity); err != nil {
			r = reading // it has input left
			return
		} else if len(line) > pipeCapacity {
			defer unix.FcntlInt(in, unix.F_SETPIPE_SZ, 16*pipeCapacity) //nolint:errcheck // a small pipe is only slower
		}
		if _, err := unix.Write(int(in), line[:1]); errors.Is(err, unix.EAGAIN) {
			r = reading // likewise
		} else if err == nil {
			rest = line[1:]
			withDescriptor(c.stdout, func(out uintptr) { r = c.awaitReaction(in, out) })
		}
	})
	return rest, r
}

func (c *child) awaitReaction(in, out uintptr) reaction {
	// In this order, so that what was printed before the read is seen.
	ends := []unix.PollFd{{Fd: int32(in), Events: unix.POLLOUT}, {Fd: int32(out), Events: unix.POLLIN}}
	for ends[0].Revents|ends[1].Revents == 0 && !c.reaped.Load() {
		_, _ = unix.Poll(ends, exitCheck) // only a signal fails it
	}
	switch {
	case ends[1].Revents&unix.POLLIN != 0:
		return printed
	case ends[0].Revents&unix.POLLOUT != 0:
		return reading
	default:
		return ended
	}
}

// withDescriptor calls use, unless the file is closed.
func withDescriptor(f *os.File, use func(fd uintptr)) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(use)
	}
}
