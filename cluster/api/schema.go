package api

import (
	"path"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tuplegrid/tuplegrid/space"
)

// printedEntry describes space.Entry.Printed.
type printedEntry struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Time     time.Time    `json:"time" doc:"When it was written or, in a watch, when it changed."`
	Fields   space.Fields `json:"fields" doc:"Integers are exact to 64 bits."`
	Version  uint32       `json:"version,omitempty"`
	Writer   string       `json:"writer,omitempty" doc:"The token that wrote or last updated it."`
	Priority int16        `json:"priority,omitempty"`
	Key      string       `json:"key,omitempty"`
	Unique   string       `json:"unique,omitempty"`
	Expires  time.Time    `json:"expires,omitzero"`
	Attempt  int          `json:"attempt,omitempty"`
	Status   string       `json:"status,omitempty" doc:"Absent if it is ready."`
	Claim    string       `json:"claim,omitempty" doc:"The token that settles its claim."`
	Change   string       `json:"change,omitempty" doc:"In a watch, what happened."`
	Seq      uint64       `json:"seq,omitempty" doc:"In a watch, the number of the change."`
	Trail    []space.Step `json:"trail,omitempty"`
}

// newSchemas returns a registry that knows the types which encode themselves.
func newSchemas() huma.Registry {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaNames{}.name)
	schemas.RegisterTypeAlias(reflect.TypeFor[space.Fields](), reflect.TypeFor[map[string]any]())
	schemas.RegisterTypeAlias(reflect.TypeFor[space.Value](), reflect.TypeFor[any]())
	schemas.RegisterTypeAlias(reflect.TypeFor[space.Entry](), reflect.TypeFor[printedEntry]())
	schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[problem]())
	return schemas
}

// schemaNames holds the type that has each name.
type schemaNames map[string]reflect.Type

// name qualifies a type of another package, as in grid.WorkerStatus, and
// numbers those that would still share a name.
func (taken schemaNames) name(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	base := huma.DefaultSchemaNamer(t, hint)
	if t.Kind() != reflect.Struct || t.Name() == "" {
		return base
	} else if t.PkgPath() != reflect.TypeFor[Node]().PkgPath() {
		base = path.Base(t.PkgPath()) + "." + base
	}
	name := base
	for n := 2; taken[name] != nil && taken[name] != t; n++ {
		name = base + strconv.Itoa(n)
	}
	taken[name] = t
	return name
}
