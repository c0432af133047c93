package descriptor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

var kinds = map[string]space.Kind{
	"any": space.KindNull, "bool": space.KindBool, "int": space.KindInt, "float": space.KindFloat, "string": space.KindString,
	"bytes": space.KindBytes, "time": space.KindTime, "list": space.KindList, "map": space.KindMap,
}

func compileTypes(d *Doc, section *Node) {
	for name, n := range section.Pairs() {
		n.Allow("fields", "required", "extends", "key", "unique", "ttl")
		t := space.Type{
			Name: name.TypeName(), Extends: n.Get("extends").TypeName(), Required: n.Get("required").Texts(),
			Key: n.Get("key").Text(), Unique: n.Get("unique").Text(), TTL: n.Get("ttl").Duration(),
		}
		for field, kind := range n.Get("fields").Pairs() {
			t.Fields = append(t.Fields, fieldType(field.Text(), kind))
		}
		d.types[t.Name] = t
		name.Check(grid.Declare(&d.Plan, t.Name, t))
	}
	for name, n := range section.Pairs() {
		for _, field := range slices.Concat(n.Get("required").Items(), n.Get("key").Items(), n.Get("unique").Items()) {
			d.CheckField(field, name.Text(), field.Text())
		}
	}
}

func fieldType(name string, n *Node) space.FieldType {
	if n.IsList() {
		return space.FieldType{Name: name, Kind: space.KindString, Enum: n.Texts()}
	}
	kind, ok := kinds[n.Text()]
	if !ok {
		n.Errorf("field %s has the unknown kind %.40q; %s", name, n.Text(), Suggest(n.Text(), slices.Sorted(maps.Keys(kinds))))
	}
	return space.FieldType{Name: name, Kind: kind}
}

// Type returns a type that the descriptor declares, with all that it inherits.
// It is nil unless the descriptor declares its supertypes too.
func (d *Doc) Type(name string) *space.Type {
	t, ok := d.types[name]
	for super, depth := t.Extends, 0; ok && super != ""; super, depth = d.types[super].Extends, depth+1 {
		_, declared := d.types[super]
		t, ok = t.Inherit(d.types[super]), declared && depth < len(d.types)
	}
	if !ok {
		return nil
	}
	return &t
}

// TypeName reads the name of a type, which need not be declared. If it looks like
// a slip of the pen for one that is, the deployer is told.
func (d *Doc) TypeName(n *Node) string {
	name := n.TypeName()
	if _, declared := d.types[name]; declared || n == nil || d.err != nil {
		return name
	}
	for _, known := range slices.Sorted(maps.Keys(d.types)) {
		if smetrics.WagnerFischer(strings.ToLower(name), strings.ToLower(known), 1, 1, 1) <= min((len(known)+1)/3, 2) {
			d.Notef("%s:%d: %s is not declared here; did you mean %s?", d.File, n.line, name, known)
			break
		}
	}
	return name
}

// CheckField records an error at n if the descriptor lists a type's fields, and
// this is not one.
func (d *Doc) CheckField(n *Node, typeName, field string) {
	n.Check(d.knowsField(typeName, field))
}

func (d *Doc) knowsField(typeName, field string) error {
	t := d.Type(typeName)
	if t == nil || len(t.Fields) == 0 || t.Field(field).Name != "" {
		return nil
	}
	var known []string
	for _, f := range t.Fields {
		known = append(known, f.Name)
	}
	return fmt.Errorf("%s has no field %.60q; %s", typeName, field, Suggest(field, known))
}

// FieldValue returns n as a value of a field, checked against its declaration.
func (d *Doc) FieldValue(n *Node, typeName, field string) space.Value {
	declared := d.Type(typeName).Field(field)
	value := n.Value()
	if declared.Kind == space.KindString && n.shape == scalar {
		value = space.String(n.text)
	}
	only := space.Type{Name: typeName, Fields: []space.FieldType{declared}}
	fields, err := only.Conform(space.NewFields(space.F(field, value)))
	n.Check(err)
	return fields.Get(field)
}
