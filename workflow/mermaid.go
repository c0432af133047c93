package workflow

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Mermaid returns a workflow as a Mermaid state diagram.
func Mermaid(g *grid.Workflow) string {
	var b strings.Builder
	b.WriteString("stateDiagram-v2\n")
	// A state's own name could be a keyword, or hold a dot or a dash.
	ids, awaits := map[string]string{}, map[string]string{}
	for i, state := range g.States {
		ids[state.Name], awaits[state.Name] = fmt.Sprintf("s%d", i), state.Awaits
		fmt.Fprintf(&b, "    state \"%s\" as %s\n", escape(state.Name), ids[state.Name])
	}
	for _, state := range g.States {
		if state.Start {
			fmt.Fprintf(&b, "    [*] --> %s\n", ids[state.Name])
		}
	}
	for _, t := range g.Transitions {
		fmt.Fprintf(&b, "    %s --> %s", ids[t.From], ids[t.To])
		if label := Label(t, awaits[t.From]); label != "" {
			b.WriteString(": " + escape(label))
		}
		b.WriteByte('\n')
	}
	for _, state := range g.States {
		if state.Final {
			fmt.Fprintf(&b, "    %s --> [*]\n", ids[state.Name])
		}
	}
	return b.String()
}

// Label says when a transition is taken, from a state that awaits a type or "".
// It is empty if that is always.
func Label(t grid.Transition, awaits string) string {
	switch {
	case t.After > 0:
		return "after " + brief(time.Duration(t.After))
	case awaits != "" && t.When != "":
		return "on " + awaits + ", if " + t.When
	case awaits != "":
		return "on " + awaits
	case t.When != "":
		return "if " + t.When
	default:
		return ""
	}
}

// brief prints 24h, where String prints 24h0m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// escape keeps text from being read as Mermaid or as HTML.
func escape(text string) string {
	var b strings.Builder
	for _, r := range strings.Join(strings.Fields(text), " ") {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" _.,=!+-/()", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
