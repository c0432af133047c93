package collector

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"
)

const (
	parentHeader = "Traceparent"
	stateHeader  = "Tracestate"
)

// A traceContext is a request's place in a W3C trace. Its parts are in hex.
type traceContext struct {
	id, span, flags string
	state           []string
}

func newTrace() traceContext { return traceContext{id: randomID(2), span: randomID(1), flags: "01"} }

// randomID returns words of 8 random bytes, in hex. The runtime seeds this
// generator, ChaCha8, from the system's entropy.
func randomID(words int) string {
	id := make([]byte, 0, 16)
	for range words {
		id = binary.BigEndian.AppendUint64(id, rand.Uint64()) //nolint:gosec // ids must be unique, not secret
	}
	return hex.EncodeToString(id)
}

// traceOf reads a request's trace context, and reports whether it has a valid one.
func traceOf(header http.Header) (traceContext, bool) {
	const length = len("00-0123456789abcdef0123456789abcdef-0123456789abcdef-01")
	values := header[parentHeader]
	if len(values) != 1 || len(values[0]) < length {
		return traceContext{}, false
	}
	text := values[0]
	version, t := text[:2], traceContext{id: text[3:35], span: text[36:52], flags: text[53:55], state: header[stateHeader]}
	// A later version may add fields.
	ends := len(text) == length || version != "00" && text[length] == '-'
	return t, ends && text[2] == '-' && text[35] == '-' && text[52] == '-' && version != "ff" &&
		isHex(version) && isHex(t.flags) && isID(t.id) && isID(t.span)
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

func isID(text string) bool { return isHex(text) && strings.Trim(text, "0") != "" }

func (t traceContext) write(header http.Header) {
	header[parentHeader] = []string{"00-" + t.id + "-" + t.span + "-" + t.flags}
	if t.state != nil {
		header[stateHeader] = t.state
	}
}
