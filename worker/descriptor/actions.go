package descriptor

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/expr"
)

var actionKeys = []string{"set", "exec", "pipe", "http", "handler"}

var variableName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)

func (d *Doc) action(n *Node, typeName, resultType string) worker.Action {
	given := slices.DeleteFunc(append([]string{"run"}, actionKeys...), func(key string) bool { return n.Get(key) == nil })
	if len(given) > 1 {
		n.Get(given[1]).Errorf("%s has two actions, %s and %s: give each a step of its own", n.label, given[0], given[1])
	}
	action := worker.Action{
		Handler: n.Get("handler").Text(), HTTP: n.Get("http").Text(), Dir: n.Get("dir").Text(),
		Exec: d.command(n.Get("exec")), Pipe: d.command(n.Get("pipe")), Run: d.command(n.Get("run")),
		Env: textMap(n.Get("env"), variableName.MatchString), Headers: textMap(n.Get("headers"), httpguts.ValidHeaderFieldName),
	}
	var assigned []string
	for field, value := range n.Get("set").Pairs() {
		d.CheckField(field, resultType, field.Text())
		action.Set = append(action.Set, worker.Assignment{Field: field.Text(), Expr: d.StepExpr(n, value, typeName, assigned...)})
		assigned = append(assigned, field.Text())
	}
	switch kind := action.Kind(); {
	case len(given) > 0 && kind == "":
		n.Get(given[0]).Errorf("%s is empty", given[0])
	case kind != "http" && action.Headers != nil:
		n.Get("headers").Errorf("headers go with an http action")
	case action.Env != nil && kind != "handler" && action.Command() == nil:
		n.Get("env").Errorf("env goes with an exec, pipe, run or handler action")
	case action.Dir != "" && action.Command() == nil:
		n.Get("dir").Errorf("dir goes with an exec, pipe or run action")
	case kind == "http" && !worker.HasSecret(action.HTTP):
		n.Get("http").Check(worker.CheckURL(action.HTTP))
	}
	return action
}

func (d *Doc) command(n *Node) []string {
	words := n.Texts()
	if len(words) == 1 && !n.IsList() && strings.ContainsAny(words[0], " \t") {
		n.Errorf("no shell reads %s, so give its words as a list: [%.200s]", n.label, strings.Join(strings.Fields(words[0]), ", "))
	}
	for _, word := range n.Items() {
		d.checkTravels(word)
	}
	return words
}

func textMap(n *Node, validName func(string) bool) (texts map[string]string) {
	for name, value := range n.Pairs() {
		if !validName(name.Text()) {
			name.Errorf("%.60q cannot be a name in %s", name.Text(), n.label)
		}
		if texts == nil {
			texts = map[string]string{}
		}
		texts[name.Text()] = value.Text()
	}
	return texts
}

// Expr returns an expression over a type's fields and some more, once checked.
func (d *Doc) Expr(n *Node, typeName string, moreFields ...string) string {
	if n == nil {
		return ""
	} else if worker.HasSecret(n.Text()) {
		n.Errorf("an expression cannot use a secret, because its value is stored; secrets go in env, http and headers")
	}
	compiled, err := expr.Compile(n.Text())
	if n.Check(err); err != nil {
		return ""
	}
	for _, field := range compiled.Fields() {
		switch err := d.knowsField(typeName, field); {
		case slices.Contains(moreFields, field):
		case err != nil && field == n.Text():
			n.Errorf(`%v; if it is text, write '"%.60s"'`, err, field)
		default:
			n.Check(err)
		}
	}
	return n.Text()
}

// StepExpr is Expr for an expression in a step, which also sees the fields of
// what the step awaits.
func (d *Doc) StepExpr(step, n *Node, typeName string, moreFields ...string) string {
	if awaits := step.Get("await").Get("type"); awaits != nil {
		awaited := d.Type(awaits.Text())
		if awaited == nil || len(awaited.Fields) == 0 {
			return d.Expr(n, "")
		}
		for _, f := range awaited.Fields {
			moreFields = append(slices.Clip(moreFields), f.Name)
		}
	}
	return d.Expr(n, typeName, moreFields...)
}
