package main

import (
	"context"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

// Types and fields need no declaration, so a misspelt one is no error. The
// functions here say what looks like one. They change no outcome, and keep
// quiet about what they cannot read.

// hintAtWrite notes a type or a field that is nearly a declared one.
func hintAtWrite(ctx context.Context, s space.Space, op space.WriteOp, declared *space.Type) {
	if declared == nil {
		if meant, ok := typoOf(op.Type, declaredTypes(ctx, s)); ok {
			say("note: the type %s is not declared; did you mean %s?", op.Type, meant)
		}
		return
	}
	for name := range op.Fields.All() {
		hintAtField(declared, name)
	}
}

// hintAtNoMatch notes why nothing may have matched a template.
func hintAtNoMatch(ctx context.Context, s space.Space, t space.Template) {
	declared, err := space.LookupType(ctx, s, t.Type)
	if err != nil || t.Type == "" {
		return
	} else if declared == nil {
		if meant, ok := typoOf(t.Type, append(declaredTypes(ctx, s), storedTypes(ctx, s)...)); ok {
			say("note: there is no entry of the type %s; did you mean %s?", t.Type, meant)
		}
		return
	}
	for _, cond := range t.Where {
		hintAtField(declared, cond.Field)
		allowed := declared.Field(cond.Field).Enum
		if text := cond.Value.Text(); cond.Op == space.OpEq && len(allowed) > 0 && text != "" && !slices.Contains(allowed, text) {
			say("note: the %s of %s is never %q; %s", cond.Field, t.Type, text, descriptor.Suggest(text, allowed))
		}
	}
}

func hintAtField(declared *space.Type, name string) {
	var names []string
	for _, field := range declared.Fields {
		names = append(names, field.Name)
	}
	if meant, ok := typoOf(name, names); ok {
		say("note: %s does not declare the field %s; did you mean %s?", declared.Name, name, meant)
	}
}

// hintAtStall says what is wrong with the steps of a type's workflow.
func hintAtStall(ctx context.Context, s space.Space, typeName string) {
	workers, _ := grid.Status(ctx, s, "")
	for _, w := range workers {
		if strings.HasPrefix(w.Name, typeName+".") {
			sayTrouble(w)
		}
	}
}

func declaredTypes(ctx context.Context, s space.Space) (names []string) {
	types, _ := space.ReadAll[space.Type](ctx, s)
	for _, t := range types {
		names = append(names, t.Value.Name)
	}
	return names
}

func storedTypes(ctx context.Context, s space.Space) (names []string) {
	if reply, err := space.Do(ctx, s, space.StatsOp{}); err == nil {
		for _, t := range reply.Last().Stats.Types {
			names = append(names, t.Name)
		}
	}
	return names
}

// typoOf returns the known name that word misses only by case or by a slip of
// the fingers. It is stricter than descriptor.Suggest, since word may be right.
func typoOf(word string, known []string) (meant string, ok bool) {
	const maxEdits = 2 // as in two letters that have changed places
	if slices.Contains(known, word) {
		return "", false
	}
	fewest := min(maxEdits, (len(word)-1)/2) + 1
	for _, name := range known {
		if edits := smetrics.WagnerFischer(strings.ToLower(word), strings.ToLower(name), 1, 1, 1); edits < fewest {
			meant, fewest = name, edits
		}
	}
	return meant, meant != ""
}
