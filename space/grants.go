package space

import (
	"slices"
	"strings"
)

// The platform's own entry types that the space itself interprets. Each entry
// has its name as its unique value.
const (
	TypeEntries    = "space.Type"
	TokenEntries   = "space.Token"
	SettingEntries = "space.Setting"
	StayEntries    = "space.Stay"
)

// System is the name under which nodes and built-in workers act. It has every
// right.
const System = "space"

// IsPlatformType reports whether entries of a type belong to the platform. A
// template with no type never matches them.
func IsPlatformType(name string) bool {
	return strings.HasPrefix(name, "space.") || isRegistryType(name)
}

func isRegistryType(name string) bool { return name == "Artifact" || name == "RegistryActivity" }

// A Setting is a cluster-wide number, such as QuotaSetting.
type Setting struct {
	Name  string
	Value int64
}

// QuotaSetting names the most bytes that all entries together may hold.
const QuotaSetting = "quota"

// EntryType implements Typed: settings are entries.
func (Setting) EntryType() string { return SettingEntries }

// An Access is a way of using entries.
type Access string

// The kinds of access. Taking covers claiming and cancelling, and includes
// reading.
const (
	ReadAccess  Access = "read"
	WriteAccess Access = "write"
	TakeAccess  Access = "take"
)

// Grants say what a token may do.
type Grants struct {
	// Read, Write and Take list type patterns: a name, or a prefix and *.
	Read  []string `space:",omitempty"`
	Write []string `space:",omitempty"`
	Take  []string `space:",omitempty"`
	// Host allows running deployed workers, with their deployers' access.
	Host bool `space:",omitempty"`
	// Deploy allows deploying, and so running code on the hosts.
	Deploy bool `space:",omitempty"`
	// Admin allows everything except doing a built-in worker's job.
	Admin bool `space:",omitempty"`
}

// Allows reports whether the grants give an access to entries of a type.
func (g *Grants) Allows(access Access, typeName string) bool {
	reads := access == ReadAccess
	name, isOwn := strings.CutPrefix(typeName, "space.")
	family, member, _ := strings.Cut(name, "/")
	switch {
	case typeName == "RegistryActivity":
		return reads && (g.matches(access, typeName) || g.matches(access, "Activity"))
	case typeName == "Artifact", isOwn && strings.HasPrefix(name, "Artifact"):
		return reads && g.matches(access, "Artifact")
	case !isOwn:
		return g.matches(access, typeName)
	case strings.HasPrefix(name, "Activity"):
		return reads && g.matches(access, "Activity")
	case name == "Audit", name == "Node", name == "Removal":
		return reads && g.Admin
	case g.Admin, reads && slices.Contains(readByAll, name), reads && name == "Lifecycle" && g.matches(access, "Artifact"):
		return true
	case reads && name == "Policy" && g.matches(access, "policy/"): // a check needs them all, so the grant is read:policy/*
		return true
	case reads && name == "Collection" && (g.matches(access, "policy/") || g.readsSome("collection/")):
		return true
	case family == "Collection" && member != "":
		return reads && g.matches(access, "collection/"+member) || access == TakeAccess && g.Deploy
	case family == "Policy" && member != "":
		return g.matches(access, "policy/"+member) || access == TakeAccess && g.Deploy
	case typeName == TokenEntries || typeName == SettingEntries:
		return false
	default:
		return g.Deploy || g.Host && (reads || strings.HasPrefix(name, "Host"))
	}
}

// readByAll lists the platform's types, less their prefix, that any token reads.
var readByAll = []string{"Type", "Setting"}

// readsSome reports whether g may read any type whose name has a prefix.
func (g *Grants) readsSome(prefix string) bool {
	within := func(pattern string) bool { return strings.HasPrefix(pattern, prefix) }
	return g.matches(ReadAccess, prefix) || slices.ContainsFunc(g.Read, within) || slices.ContainsFunc(g.Take, within)
}

func (g *Grants) matches(access Access, typeName string) bool {
	covers := func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return pattern == typeName || wild && strings.HasPrefix(typeName, prefix)
	}
	switch {
	case g.Admin:
		return true
	case access == WriteAccess:
		return slices.ContainsFunc(g.Write, covers)
	default:
		return slices.ContainsFunc(g.Take, covers) || access == ReadAccess && slices.ContainsFunc(g.Read, covers)
	}
}
