// Package sqltext splits SQL into statements, and quotes text for it.
package sqltext

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// MaxSize limits the text of a query or a script.
const MaxSize = 256 << 10

// A Kind is what a statement does.
type Kind uint8

// The kinds of statement that may run. All others could reach files or
// settings.
const (
	// Select returns rows, and can stand as a subquery.
	Select Kind = iota + 1
	// Explain returns a plan.
	Explain
	// Change changes tables or variables.
	Change
)

// A Statement is one statement, without its semicolon.
type Statement struct {
	Text string
	// Line is where it starts, counted from 1.
	Line int
	Kind Kind
}

// Ident quotes a name.
func Ident(name string) string { return quote(name, `"`) }

// Literal quotes a string.
func Literal(text string) string { return quote(text, "'") }

func quote(text, mark string) string {
	// DuckDB's input ends at a NUL.
	return mark + strings.ReplaceAll(strings.ReplaceAll(text, "\x00", "\uFFFD"), mark, mark+mark) + mark
}

// Split returns the statements of sql, and refuses those of other kinds. It
// quotes Order and Group, which SQL reserves, where they name a table.
func Split(sql string) ([]Statement, error) {
	if len(sql) > MaxSize {
		return nil, space.ErrTooLarge.Errorf("the SQL is over the limit of 256 KiB")
	} else if strings.ContainsRune(sql, 0) {
		return nil, space.ErrInvalid.Errorf("SQL cannot hold a NUL character")
	}
	sql = strings.TrimPrefix(sql, "\uFEFF")
	var statements []Statement
	line, counted := 1, 0
	for rest := tokenize(sql); len(rest) > 0; {
		n := slices.IndexFunc(rest, func(t token) bool { return t.word == ";" })
		if n < 0 {
			n = len(rest)
		}
		tokens := rest[:n]
		if rest = rest[min(n+1, len(rest)):]; n == 0 {
			continue
		}
		line, counted = line+strings.Count(sql[counted:tokens[0].start], "\n"), tokens[0].start
		kind := kindOf(tokens)
		if kind == 0 {
			return nil, space.ErrInvalid.Errorf("line %d: a statement that starts with %.30q is not allowed: use SELECT, CREATE, INSERT, UPDATE, DELETE, MERGE, ALTER or DROP",
				line, sql[tokens[0].start:tokens[min(1, n-1)].end])
		}
		statements = append(statements, Statement{textOf(sql, tokens), line, kind})
	}
	if len(statements) == 0 {
		return nil, space.ErrInvalid.Errorf("the SQL has no statement")
	}
	return statements, nil
}

func kindOf(tokens []token) Kind {
	switch wordAt(tokens, 0) {
	case "select", "from", "values", "table", "(", "describe", "show", "summarize", "pivot", "unpivot":
		return Select
	case "with":
		return kindAfterWith(tokens)
	case "create", "insert", "update", "delete", "merge", "truncate", "alter", "drop":
		return Change
	case "set":
		if wordAt(tokens, 1) == "variable" {
			return Change
		}
	case "explain":
		rest := tokens[1:]
		if wordAt(rest, 0) == "analyze" {
			rest = rest[1:]
		}
		// After a parenthesis come options, and then a statement of any kind.
		if first := wordAt(rest, 0); first != "(" && first != "explain" && kindOf(rest) != 0 {
			return Explain
		}
	}
	return 0
}

// kindAfterWith looks at what follows the common table expressions.
func kindAfterWith(tokens []token) Kind {
	depth := 0
	for i, t := range tokens {
		switch t.word {
		case "(":
			depth++
		case ")":
			depth--
		case "insert", "update", "delete", "merge":
			if depth == 0 && wordAt(tokens, i-1) == ")" {
				return Change
			}
		case "select", "from":
			if depth == 0 {
				return Select
			}
		}
	}
	return Select
}

func textOf(sql string, tokens []token) string {
	var b strings.Builder
	copied := tokens[0].start
	for i, t := range tokens {
		if t.word != "order" && t.word != "group" || wordAt(tokens, i+1) == "by" {
			continue
		}
		if slices.Contains([]string{"from", "join", ",", "describe", "summarize"}, wordAt(tokens, i-1)) || wordAt(tokens, i+1) == "." {
			b.WriteString(sql[copied:t.start] + Ident(sql[t.start:t.end]))
			copied = t.end
		}
	}
	return b.String() + sql[copied:tokens[len(tokens)-1].end]
}

// A token is anything but space and comments.
type token struct {
	start, end int
	// word is the token's text in lower case.
	word string
}

func wordAt(tokens []token, i int) string {
	if i < 0 || i >= len(tokens) {
		return ""
	}
	return tokens[i].word
}

// What is left open runs to the end of the text, where DuckDB reports it.
var (
	blankPattern = regexp.MustCompile(`^(?:[\s\x{A0}]+|--[^\r\n]*)`)
	tokenPattern = regexp.MustCompile(`^(?s:[eE]'(?:[^'\\]|\\.|'')*'?|'[^']*'?|"[^"]*"?|[\pL_][\pL\pN_$]*|\$(?:[\pL_][\pL\pN_]*)?\$|.)`)
)

func tokenize(sql string) (tokens []token) {
	for at := 0; at < len(sql); {
		rest := sql[at:]
		if strings.HasPrefix(rest, "/*") {
			if n, closed := commentLength(rest); closed {
				at += n
				continue
			}
			return append(tokens, token{at, len(sql), "/*"})
		} else if blank := blankPattern.FindString(rest); blank != "" {
			at += len(blank)
			continue
		}
		text := tokenPattern.FindString(rest)
		if len(text) > 1 && text[0] == '$' {
			_, after, _ := strings.Cut(rest[len(text):], text)
			text = rest[:len(rest)-len(after)]
		}
		tokens = append(tokens, token{at, at + len(text), strings.ToLower(text)})
		at += len(text)
	}
	return tokens
}

// commentLength measures the block comment that text starts with. They nest.
func commentLength(text string) (n int, closed bool) {
	for depth := 0; n+1 < len(text); {
		switch text[n : n+2] {
		case "/*":
			depth, n = depth+1, n+2
		case "*/":
			if depth, n = depth-1, n+2; depth == 0 {
				return n, true
			}
		default:
			n++
		}
	}
	return n, false
}
