package wire

import (
	"bufio"
	"net"
	"runtime"
	"sync"
	"time"
)

const (
	linkBuffer = 64 << 10
	// maxUnsent is how far a peer may fall behind before Send ends its link.
	maxUnsent = 256 << 20
	// writeChunk is how much a peer must accept within the link's patience.
	writeChunk = 256 << 10
)

// A Link carries frames over a connection. Sending never blocks: frames that
// are sent during one write share the next. A link pings its peer, and fails
// when the peer has been silent for too long.
type Link struct {
	conn     net.Conn
	patience time.Duration
	backlog  int // maxUnsent, except in tests
	in       *bufio.Reader
	decoder  Coder
	wake     chan struct{}
	done     chan struct{}

	mu      sync.Mutex
	encoder Coder
	unsent  []byte
	closing bool
}

// NewLink takes over conn, and sends preamble before any frame.
func NewLink(conn net.Conn, patience time.Duration, preamble ...byte) *Link {
	l := &Link{conn: conn, patience: patience, backlog: maxUnsent, unsent: preamble, wake: make(chan struct{}, 1), done: make(chan struct{})}
	l.in = bufio.NewReaderSize(patientReader{conn, patience}, linkBuffer)
	go l.write()
	return l
}

type patientReader struct {
	conn     net.Conn
	patience time.Duration
}

func (r patientReader) Read(p []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(r.patience)); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}

// Receive decodes the next message, of up to limit bytes, into m, and returns
// its encoding. If that is not nil, an error is in the message and the link is
// still good. Only one goroutine may receive.
func (l *Link) Receive(limit int, m Message) ([]byte, error) {
	for {
		if data, err := ReadFrame(l.in, limit); err != nil {
			return nil, err
		} else if len(data) > 0 {
			return data, l.decoder.decode(data, m)
		}
	}
}

// Pending reports whether Receive would return without waiting.
func (l *Link) Pending() bool {
	buffered, _ := l.in.Peek(l.in.Buffered())
	size := frameSize(buffered)
	return size > 0 && size <= int64(len(buffered)-frameHeader)
}

// Send queues a message. If the peer is too far behind, the link ends after it.
// The peer still gets all that was queued, so each new link takes it further.
func (l *Link) Send(m Message) {
	l.mu.Lock()
	if !l.closing {
		l.unsent = l.encoder.AppendFrame(l.unsent, m)
		l.closing = len(l.unsent) > l.backlog
	}
	l.queued()
}

// SendFrames queues what AppendFrame returned. It sets no limit: it is for
// callers who keep their frames until they are answered.
func (l *Link) SendFrames(frames []byte) {
	l.mu.Lock()
	if !l.closing {
		l.unsent = append(l.unsent, frames...)
	}
	l.queued()
}

// queued wakes the writer, and unlocks.
func (l *Link) queued() {
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Finish closes the link once what is queued has been written. Later sends are
// dropped.
func (l *Link) Finish() {
	l.mu.Lock()
	l.closing = true
	l.queued()
}

// Close drops what is queued, and returns when the link has stopped.
func (l *Link) Close() {
	l.Finish()
	_ = l.conn.Close() // the writer may have closed it first
	<-l.done
}

// Done is closed when the link has stopped.
func (l *Link) Done() <-chan struct{} { return l.done }

func (l *Link) write() {
	defer close(l.done)
	defer l.conn.Close()
	ping := time.NewTicker(PingInterval)
	defer ping.Stop()
	var out []byte
	for closing := false; !closing; {
		select {
		case <-ping.C:
			// A large buffer lasts until now, or a burst of large replies would regrow it for each.
			if cap(out) > 4*writeChunk {
				out = nil
			}
			l.SendFrames([]byte(Ping))
			continue
		case <-l.wake:
		}
		// Senders that are ready to run go first, and so share this write.
		runtime.Gosched()
		l.mu.Lock()
		out, l.unsent, closing = l.unsent, out[:0], l.closing
		l.mu.Unlock()
		for rest := out; len(rest) > 0; {
			_ = l.conn.SetWriteDeadline(time.Now().Add(l.patience)) // if this fails, so does the write
			n, err := l.conn.Write(rest[:min(len(rest), writeChunk)])
			if rest = rest[n:]; err != nil {
				return
			}
		}
	}
}
