package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// An authority is who a command acts as.
type authority struct {
	principal string
	grants    *space.Grants // nil for space.System
	// platform is set if the command means to change the platform's entries.
	platform bool
	// borrowed is set if a host acts as a deployer.
	borrowed bool
}

// Knows reports whether a token with this digest exists.
func (s *Store) Knows(digest string) bool {
	_, ok := s.catalog.names[digest]
	return ok
}

// authorityOf returns a principal's own rights: none, if it was revoked.
func (s *Store) authorityOf(principal string) authority {
	if principal == space.System {
		return authority{principal: principal}
	} else if token := s.catalog.tokens[principal]; token != nil {
		return authority{principal: principal, grants: &token.Grants}
	}
	return authority{principal: principal, grants: new(space.Grants)}
}

// authorize returns the rights with which principal runs cmd.
func (s *Store) authorize(principal string, cmd *space.Command) (authority, error) {
	own := s.authorityOf(principal)
	own.platform = cmd.Platform
	if cmd.As == "" || cmd.As == principal {
		return own, nil
	}
	as := cmd.As
	if digest, isRef := strings.CutPrefix(as, space.RefPrefix); isRef && own.grants == nil {
		if as = s.catalog.names[digest]; as == "" {
			return authority{}, ErrUnknownToken()
		}
	}
	other := s.authorityOf(as)
	other.platform = cmd.Platform
	if own.grants == nil {
		return other, nil
	}
	if !own.grants.Host && !own.grants.Admin || other.grants != nil && !other.deploys() {
		return authority{}, space.ErrDenied.Errorf("token %q may not act as %q: that takes the host grant, and a deployer", principal, cmd.As)
	}
	// A host borrows its deployer's access to users' entries, and nothing more.
	borrowed := space.Grants{Take: []string{"*"}, Write: []string{"*"}}
	if other.grants != nil && !other.grants.Admin {
		borrowed = space.Grants{Read: other.grants.Read, Write: other.grants.Write, Take: other.grants.Take}
	}
	return authority{principal: cmd.As, grants: &borrowed, borrowed: true}, nil
}

func (a *authority) deploys() bool { return a.grants == nil || a.grants.Deploy || a.grants.Admin }

// owns reports whether a may use a subscription or transaction of owner's.
func (a *authority) owns(owner string) bool {
	return a.principal == owner || a.grants == nil || a.grants.Admin
}

// allows is the one check of access to entries. A grant on a type covers its
// subtypes.
func (s *Store) allows(a *authority, access space.Access, typeName string) bool {
	if space.IsPlatformType(typeName) {
		return (access == space.ReadAccess || a.platform) && (a.grants == nil || a.grants.Allows(access, typeName))
	}
	for name := typeName; name != ""; name = s.catalog.types[name].Extends {
		if a.grants == nil || a.grants.Allows(access, name) {
			return true
		}
	}
	return false
}

func (s *Store) permit(a *authority, access space.Access, typeName string) error {
	switch {
	case s.allows(a, access, typeName):
		return nil
	case space.IsPlatformType(typeName) && !a.platform && access != space.ReadAccess:
		return space.ErrDenied.Errorf("entries of type %s belong to the platform, and only it changes them", typeName)
	default:
		return space.ErrDenied.Errorf("token %q lacks the grant %s:%s", a.principal, access, typeName)
	}
}

// permitOn checks an access to one record. A queue's copies are its owner's.
func (s *Store) permitOn(a *authority, access space.Access, r *record) error {
	if r.queue != nil {
		return s.permitQueue(a, r.queue)
	}
	return s.permit(a, access, r.typ.name)
}

// permitQueue checks the use of a queue's contents. Whoever may manage it only
// as a host or as another deployer must also be able to read what it watches.
func (s *Store) permitQueue(a *authority, q *subscription) error {
	if err := cmp.Or(q.permit(a), q.permitBuiltIn(a)); err != nil || !a.borrowed && a.owns(q.owner) {
		return err
	}
	for _, t := range q.Templates {
		if t.Type == "" && a.principal == q.owner {
			continue // it has copied only users' entries, by the rights that a has borrowed
		} else if err := s.permit(a, space.ReadAccess, cmp.Or(t.Type, "*")); err != nil {
			return err
		}
	}
	return nil
}

// tablesOf returns the tables that t searches, in any order, valid until the
// next call.
func (s *Store) tablesOf(c *call, t *space.Template, access space.Access) ([]*table, error) {
	tables := s.scratch.tables[:0]
	switch {
	case t.Queue != "":
		q, err := s.queue(c, t.Queue)
		if err != nil {
			return nil, err
		}
		return append(tables, q.table), nil
	case t.Type != "":
		if err := s.permit(&c.authority, access, t.Type); err != nil {
			return nil, err
		}
		tables = s.appendFamily(tables, t.Type)
	default:
		for _, table := range s.tables {
			if !table.platform {
				tables = append(tables, table)
			}
		}
	}
	s.scratch.tables = slices.DeleteFunc(tables, func(table *table) bool {
		return table.name != t.Type && !s.allows(&c.authority, access, table.name)
	})
	return s.scratch.tables, nil
}
