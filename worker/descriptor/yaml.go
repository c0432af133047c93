package descriptor

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/tuplegrid/tuplegrid/space"
)

// maxNodes bounds what aliases can expand to.
const maxNodes = 200_000

// parseYAML returns a descriptor's tree, or nil after recording an error.
func (d *Doc) parseYAML(text string) *Node {
	tokens := lexer.Tokenize(text)
	if line := tooDeep(tokens); line > 0 {
		d.Fail(space.ErrTooLarge.Errorf("%s:%d: the descriptor is over the limit of %d levels of nesting", d.File, line, space.MaxDepth))
		return nil
	}
	if i := slices.IndexFunc(tokens, hasFalseSpace); i >= 0 {
		d.Fail(space.ErrInvalid.Errorf("%s:%d: a no-break space (U+00A0) is not a space to YAML: retype it, or put the text in quotes", d.File, tokens[i].Position.Line))
		return nil
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		message := syntax.GetMessage()
		if strings.Contains(message, "\t") {
			message = "YAML is indented with spaces, not tabs: replace the tab"
		}
		err = space.ErrInvalid.Errorf("%s:%d: %s", d.File, syntax.GetToken().Position.Line, message)
	}
	if d.Fail(err); err != nil {
		return nil
	}
	c := converter{doc: d, anchors: map[string]ast.Node{}}
	var root *Node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		next := c.convert(document.Body, "the descriptor", 0)
		if root != nil {
			next.Errorf("a file holds one descriptor, and this is a second")
		}
		root = next
	}
	if root == nil {
		d.Fail(space.ErrInvalid.Errorf("%s is empty", d.File))
	}
	return root
}

// hasFalseSpace finds what copying from a web page leaves in unquoted text.
func hasFalseSpace(t *token.Token) bool {
	inBlock := t.Prev != nil && (t.Prev.Type == token.LiteralType || t.Prev.Type == token.FoldedType)
	return t.Type == token.StringType && !inBlock && strings.ContainsRune(t.Value, '\u00a0')
}

// tooDeep returns a line that nests past the limit, or 0. The parser's memory
// grows with the square of the depth, so this is checked ahead of it.
func tooDeep(tokens token.Tokens) int {
	flow, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		}
		if flow > space.MaxDepth || dashes > space.MaxDepth {
			return t.Position.Line
		} else if t.Next != nil && t.Next.Position.Line != t.Position.Line {
			dashes = 0
		}
	}
	return 0
}

type converter struct {
	doc     *Doc
	anchors map[string]ast.Node
	nodes   int
}

func (c *converter) convert(from ast.Node, label string, depth int) *Node {
	n := &Node{doc: c.doc, line: from.GetToken().Position.Line, label: label}
	if c.nodes++; c.nodes > maxNodes || depth > space.MaxDepth {
		n.Errorf("the descriptor is over the limit of %d values, nested %d deep", maxNodes, space.MaxDepth)
		return n
	}
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.TagNode:
		n.Errorf("the YAML tag %s is not allowed; if it is text, put it in quotes", from.Start.Value)
	case *ast.AnchorNode:
		n = c.convert(from.Value, label, depth)
		c.anchors[from.Name.GetToken().Value] = from.Value
	case *ast.AliasNode:
		if target := c.anchors[from.Value.GetToken().Value]; target != nil {
			return c.convert(target, label, depth+1)
		}
		n.Errorf("the alias %s has no anchor before it; if it is text, put it in quotes", from)
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range from.Values {
			n.items = append(n.items, c.convert(item, label, depth+1))
		}
	case *ast.MappingNode:
		c.convertMapping(n, from, depth)
	case *ast.LiteralNode:
		n.shape, n.text = scalar, n.substitute(from.Value.Value)
	case ast.ScalarNode:
		t := from.GetToken()
		n.shape, n.text, n.plain = scalar, n.substitute(t.Value), t.Type != token.SingleQuoteType && t.Type != token.DoubleQuoteType
	default:
		n.Errorf("a YAML %s cannot be used here", from.Type().YAMLName())
	}
	return n
}

func (c *converter) convertMapping(n *Node, from *ast.MappingNode, depth int) {
	n.shape = mapping
	var merged []*Node
	for _, pair := range from.Values {
		if pair.Key.IsMergeKey() {
			merged = append(merged, c.convert(pair.Value, n.label, depth+1).Items()...)
			continue
		}
		key := c.convert(pair.Key, "a key of "+n.label, depth+1)
		n.keys, n.items = append(n.keys, key), append(n.items, c.convert(pair.Value, key.Text(), depth+1))
	}
	for _, other := range merged {
		for key, value := range other.Pairs() {
			if n.Get(key.text) == nil {
				n.keys, n.items = append(n.keys, key), append(n.items, value)
			}
		}
	}
}

var variable = regexp.MustCompile(`\$?\$\{[\w.-]+\}`)

// substitute replaces each ${NAME}, and $${NAME} with ${NAME}. It works on
// parsed scalars, so no value can change the descriptor's structure.
func (n *Node) substitute(text string) string {
	return variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		value, ok := n.doc.Variables[name]
		if !ok {
			n.Errorf("%s has no value: give it one with --set %s=VALUE or, to keep it as text, write $%[1]s", match, name)
		}
		return value
	})
}
