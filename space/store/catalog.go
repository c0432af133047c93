package store

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/space"
)

// The catalog is what the store reads from the platform's own entries: type
// declarations, stays, tokens and the quota.
type catalog struct {
	types  map[string]space.Type
	tokens map[string]*space.Token // by name
	names  map[string]string       // of tokens, by digest
	stays  map[string]space.Stay   // by name
	quota  int64
	// generation rises when the types change, outdating what tables cached.
	generation uint64
	subtypes   map[string]map[string]struct{} // direct ones
	revoked    bool                           // a token may have gone since sessions were checked
}

func newCatalog() catalog {
	return catalog{
		types: map[string]space.Type{}, tokens: map[string]*space.Token{}, names: map[string]string{},
		stays: map[string]space.Stay{}, generation: 1, subtypes: map[string]map[string]struct{}{},
	}
}

// swap follows a change of record. Writes have checked that the fields decode.
func (c *catalog) swap(typeName string, before, after *record) {
	switch typeName {
	case space.TypeEntries:
		c.generation++
		if before != nil {
			c.undeclare(before.unique)
		}
		if after != nil {
			declared, _ := decode[space.Type](after.fields)
			c.declare(after.unique, declared)
		}
	case space.TokenEntries:
		if before != nil {
			delete(c.names, c.tokens[before.unique].Digest)
			delete(c.tokens, before.unique)
			c.revoked = true
		}
		if after != nil {
			token, _ := decode[space.Token](after.fields)
			c.tokens[after.unique], c.names[token.Digest] = &token, after.unique
		}
	case space.StayEntries:
		if before != nil {
			delete(c.stays, before.unique)
		}
		if after != nil {
			c.stays[after.unique], _ = decode[space.Stay](after.fields)
		}
	case space.SettingEntries:
		if before != nil && before.unique == space.QuotaSetting {
			c.quota = 0
		}
		if after != nil && after.unique == space.QuotaSetting {
			c.quota = after.fields.Get("value").Int()
		}
	}
}

func (c *catalog) declare(name string, t space.Type) {
	c.types[name] = t
	if c.subtypes[t.Extends] == nil {
		c.subtypes[t.Extends] = map[string]struct{}{}
	}
	c.subtypes[t.Extends][name] = struct{}{}
}

func (c *catalog) undeclare(name string) {
	super := c.types[name].Extends
	if delete(c.subtypes[super], name); len(c.subtypes[super]) == 0 {
		delete(c.subtypes, super)
	}
	delete(c.types, name)
}

// levelsBelow returns the length of the longest chain of a type's subtypes.
func (c *catalog) levelsBelow(name string) (levels int) {
	for subtype := range c.subtypes[name] {
		levels = max(levels, 1+c.levelsBelow(subtype))
	}
	return levels
}

func decode[T any](fields space.Fields) (v T, err error) {
	err = fields.Decode(&v)
	return v, err
}

func isCatalogType(name string) bool {
	return name == space.TypeEntries || name == space.TokenEntries || name == space.SettingEntries || name == space.StayEntries
}

// checkHoldable refuses to put one of the catalog's entries under a hold. They
// are always ready, so that no two ever share a name.
func checkHoldable(r *record) error {
	if r.typ.platform && r.queue == nil && isCatalogType(r.typ.name) {
		return space.ErrInvalid.Errorf("a %s cannot be claimed, or taken in a transaction", r.typ.name)
	}
	return nil
}

// checkCatalogEntry refuses a record that the catalog could not use.
func (s *Store) checkCatalogEntry(c *call, r *record) error {
	named, _ := decode[struct{ Name string }](r.fields)
	if named.Name == "" || named.Name != r.unique || !r.is(space.Ready) {
		return space.ErrInvalid.Errorf("a %s needs its name as its unique value, and no delay or transaction", r.typ.name)
	}
	switch r.typ.name {
	case space.TypeEntries:
		declared, err := decode[space.Type](r.fields)
		if err != nil {
			return err
		}
		return s.checkDeclaration(c, declared)
	case space.TokenEntries:
		token, err := decode[space.Token](r.fields)
		if holder, taken := s.catalog.names[token.Digest]; err == nil && (token.Name == space.System || token.Digest == "" || taken && holder != token.Name) {
			err = space.ErrInvalid.Errorf("a token needs a secret of its own, and a name other than %q", space.System)
		}
		return err
	case space.StayEntries:
		_, err := decode[space.Stay](r.fields)
		return err
	default:
		_, err := decode[space.Setting](r.fields)
		return err
	}
}

// stays reports whether an entry's type has stays, and an update ends none.
func (s *Store) stays(before, after *record) (timed bool) {
	if before.typ.platform {
		return false
	}
	for _, stay := range s.catalog.stays { // in any order, with the same result
		if !s.isA(before.typ, stay.Type) {
			continue
		}
		if !before.fields.Get(stay.Field).Equal(after.fields.Get(stay.Field)) {
			return false
		}
		timed = true
	}
	return timed
}

func (s *Store) checkDeclaration(c *call, t space.Type) error {
	if err := space.CheckTypeName(t.Name); err != nil {
		return err
	} else if c.principal != space.System && (space.IsPlatformType(t.Name) || space.IsPlatformType(t.Extends)) {
		return space.ErrDenied.Errorf("type %s cannot be declared: the platform's own types are closed", t.Name)
	}
	// A supertype's grants come to cover the type, and a TTL removes its entries.
	if was := s.catalog.types[t.Name]; t.Extends != was.Extends || t.TTL != was.TTL {
		if err := s.permit(&c.authority, space.TakeAccess, t.Name); err != nil && c.grants != nil {
			return err
		}
	}
	above := 0
	for super := t.Extends; super != ""; super = s.catalog.types[super].Extends {
		if super == t.Name {
			return space.ErrInvalid.Errorf("type %s cannot extend %s, which extends it", t.Name, t.Extends)
		}
		above++
	}
	if t.Extends != s.catalog.types[t.Name].Extends && above+s.catalog.levelsBelow(t.Name) > space.MaxSupertypes {
		return space.ErrTooLarge.Errorf("type %s cannot extend %s: it, or a subtype of it, would be over the limit of %d supertypes",
			t.Name, t.Extends, space.MaxSupertypes)
	}
	return nil
}

// resolve brings t's lineage and declaration up to date.
func (s *Store) resolve(t *table) *table {
	if t.generation == s.catalog.generation {
		return t
	}
	t.generation, t.lineage, t.declared = s.catalog.generation, nil, nil
	for name := t.name; name != ""; name = s.catalog.types[name].Extends {
		t.lineage = append(t.lineage, name)
		if declared, ok := s.catalog.types[name]; ok {
			if t.declared != nil {
				declared = t.declared.Inherit(declared)
			}
			t.declared = &declared
		}
	}
	return t
}

func (s *Store) isA(t *table, typeName string) bool {
	return t.name == typeName || slices.Contains(s.resolve(t).lineage, typeName)
}

// covers reports whether a template's type takes in the entries of t.
func (s *Store) covers(typeName string, t *table) bool {
	return typeName == "" && !t.platform || s.isA(t, typeName)
}

// appendFamily appends the tables of a type and of all its subtypes.
func (s *Store) appendFamily(tables []*table, typeName string) []*table {
	if t := s.tables[typeName]; t != nil {
		tables = append(tables, t)
	}
	for subtype := range s.catalog.subtypes[typeName] {
		tables = s.appendFamily(tables, subtype)
	}
	return tables
}
