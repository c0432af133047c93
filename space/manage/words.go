package manage

import (
	"context"
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

// ParseTemplate reads conditions, as space.ParseConds does, with the type's
// declaration if it has one. An empty type matches any.
func ParseTemplate(ctx context.Context, s space.Space, typeName string, conditions []string) (space.Template, error) {
	if len(conditions) == 0 {
		return space.Match(typeName), nil
	}
	declared, err := space.LookupType(ctx, s, typeName)
	if err != nil {
		return space.Template{}, err
	}
	where, err := space.ParseConds(conditions, declared)
	return space.Match(typeName, where...), err
}

// ParseStatus reads statuses separated by commas, such as "claimed,dead", or
// "live" or "any". No text gives zero, an operation's default.
func ParseStatus(text string) (space.Status, error) {
	return parseFlags(text, "a status", space.AnyStatus, map[string]space.Status{"live": space.Live})
}

// ParseChanges reads kinds of change separated by commas, such as
// "written,died", or "arrivals", "removals" or "any". No text gives zero, a
// subscription's default.
func ParseChanges(text string) (space.ChangeKind, error) {
	groups := map[string]space.ChangeKind{"arrivals": space.Arrivals, "removals": space.Removals}
	return parseFlags(text, "a kind of change", space.Unlocked<<1-1, groups)
}

func parseFlags[F interface {
	~uint8 | ~uint16
	String() string
}](text, what string, all F, named map[string]F) (flags F, _ error) {
	named["any"] = all
	for flag := F(1); flag <= all; flag <<= 1 {
		named[flag.String()] = flag
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if named[word] == 0 {
			return 0, space.ErrInvalid.Errorf("%.40q is not %s: use any, or some of %s", word, what, all)
		}
		flags |= named[word]
	}
	return flags, nil
}
