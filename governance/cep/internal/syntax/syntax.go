// Package syntax is what the rule languages' parsers share: tokens, a cursor
// over them, and errors with a place.
package syntax

import (
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/tuplegrid/tuplegrid/space"
)

const (
	// MaxSource limits a rule file, in bytes.
	MaxSource = 512 << 10
	// MaxDepth limits how deeply expressions and patterns nest.
	MaxDepth = 500
)

// An Error is a mistake in a rule file. It is a space.ErrInvalid.
type Error struct {
	File         string
	Line, Column int
	Cause        string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Cause) }

// Unwrap returns the error's class.
func (e *Error) Unwrap() error { return space.ErrInvalid.Errorf("%s", e.Error()) }

// Catch turns a failure of Token.Failf into *err. It must be deferred.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

// A Kind is a class of token.
type Kind uint8

// The kinds of token.
const (
	End Kind = iota
	Word
	// Escaped is a name that is never a keyword.
	Escaped
	Number
	Text
	Symbol
	blank
	unclosed
)

// A Token is a piece of a rule file, as it was written.
type Token struct {
	Kind Kind
	Text string
	Pos  lexer.Position
}

// Failf ends the compilation with an error at the token. See Catch.
func (t Token) Failf(format string, args ...any) {
	panic(&Error{t.Pos.Filename, t.Pos.Line, t.Pos.Column, fmt.Sprintf(format, args...)})
}

func (t Token) String() string {
	if t.Kind == End {
		return "the end of the file"
	}
	return fmt.Sprintf("%.40q", t.Text)
}

// A Lexicon gives the regular expressions of a language's tokens.
type Lexicon struct {
	Comment, Escaped, Number, Text, Symbol string
	// FoldCase makes keywords match in any case.
	FoldCase bool
}

// A Language splits source into tokens.
type Language struct {
	definition *lexer.StatefulDefinition
	kinds      map[lexer.TokenType]Kind
	foldCase   bool
}

// NewLanguage returns the language of a lexicon, which must be well-formed.
func NewLanguage(l Lexicon) *Language {
	classes := []struct {
		kind    Kind
		pattern string
	}{
		{blank, `[\s\x{FEFF}\x{A0}]+|/\*(?s:.*?)\*/|` + l.Comment},
		{Word, `[\pL_][\pL\pN_]*`}, {Escaped, l.Escaped}, {Number, l.Number}, {Text, l.Text},
		{unclosed, `/\*|['"]`}, {Symbol, l.Symbol + `|.`},
	}
	var rules []lexer.SimpleRule
	for _, class := range classes {
		rules = append(rules, lexer.SimpleRule{Name: fmt.Sprint("K", class.kind), Pattern: class.pattern})
	}
	language := &Language{lexer.MustSimple(rules), map[lexer.TokenType]Kind{}, l.FoldCase}
	for i, rule := range rules {
		language.kinds[language.definition.Symbols()[rule.Name]] = classes[i].kind
	}
	return language
}

// A Cursor reads tokens. Its methods fail as Token.Failf does.
type Cursor struct {
	tokens   []Token // the last is the End
	at       int
	depth    int
	foldCase bool
}

// Scan returns a cursor at the start of source.
func (l *Language) Scan(file, source string) *Cursor {
	t := Token{Pos: lexer.Position{Filename: file, Line: 1, Column: 1}}
	if len(source) > MaxSource {
		t.Failf("the file is over the limit of %d KiB", MaxSource>>10)
	}
	c := &Cursor{foldCase: l.foldCase}
	stream, err := l.definition.LexString(file, strings.TrimPrefix(source, "\uFEFF"))
	for err == nil {
		var next lexer.Token
		if next, err = stream.Next(); err != nil {
			break
		}
		switch t = (Token{l.kinds[next.Type], next.Value, next.Pos}); t.Kind {
		case blank:
			continue
		case unclosed:
			t.Failf("this %s is never closed", t.Text)
		case Escaped:
			t.Text = strings.Trim(t.Text, "`^")
		}
		if c.tokens = append(c.tokens, t); t.Kind == End {
			return c
		}
	}
	if bad, ok := errors.AsType[*lexer.Error](err); ok {
		t.Pos = bad.Pos
	}
	t.Failf("%v", err)
	return nil
}

// Peek returns the next token.
func (c *Cursor) Peek() Token { return c.Ahead(0) }

// Ahead returns the token n after the next.
func (c *Cursor) Ahead(n int) Token { return c.tokens[min(c.at+n, len(c.tokens)-1)] }

// Next consumes a token.
func (c *Cursor) Next() Token {
	t := c.Peek()
	c.at = min(c.at+1, len(c.tokens)-1)
	return t
}

// Is reports whether t is one of the given keywords or symbols.
func (c *Cursor) Is(t Token, choices ...string) bool {
	for _, choice := range choices {
		if (t.Kind == Word || t.Kind == Symbol) && (t.Text == choice || c.foldCase && strings.EqualFold(t.Text, choice)) {
			return true
		}
	}
	return false
}

// At reports whether the next token is one of the choices.
func (c *Cursor) At(choices ...string) bool { return c.Is(c.Peek(), choices...) }

// Accept consumes a run of keywords and symbols, if all of it is next.
func (c *Cursor) Accept(run ...string) bool {
	for i, text := range run {
		if !c.Is(c.Ahead(i), text) {
			return false
		}
	}
	c.at += len(run)
	return true
}

// Expect consumes a run of keywords and symbols that must be next.
func (c *Cursor) Expect(run ...string) {
	for _, text := range run {
		if !c.Accept(text) {
			c.Expected(fmt.Sprintf("%q", text))
		}
	}
}

// Expected fails at the next token, saying what should be there.
func (c *Cursor) Expected(what string) { c.Peek().Failf("expected %s, not %s", what, c.Peek()) }

// Name consumes a name, which is described as what if it is missing.
func (c *Cursor) Name(what string) Token {
	if kind := c.Peek().Kind; kind != Word && kind != Escaped {
		c.Expected(what)
	}
	return c.Next()
}

// List calls item for each member of a list in parentheses, which may be empty.
func (c *Cursor) List(item func()) {
	if c.Expect("("); c.Accept(")") {
		return
	}
	for item(); c.Accept(","); {
		item()
	}
	c.Expect(")")
}

// Nested notes a level of nesting, and returns the function that leaves it,
// along with any levels that Deepen has added since.
func (c *Cursor) Nested() (leave func()) {
	outer := c.depth
	c.Deepen()
	return func() { c.depth = outer }
}

// Deepen notes a level that an operator adds to the tree.
func (c *Cursor) Deepen() {
	if c.depth++; c.depth > MaxDepth {
		c.Peek().Failf("this nests deeper than the limit of %d", MaxDepth)
	}
}

// Mark returns the cursor's place, for Since.
func (c *Cursor) Mark() int { return c.at }

// Since returns the tokens from a mark on, without their layout and comments.
func (c *Cursor) Since(mark int) string {
	var b strings.Builder
	for _, t := range c.tokens[mark:c.at] {
		b.WriteString(t.Text)
		b.WriteByte(0)
	}
	return b.String()
}
