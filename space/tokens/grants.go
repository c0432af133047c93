package tokens

import (
	"strings"

	"github.com/tuplegrid/tuplegrid/space"
)

const grantForms = "read:TYPE, write:TYPE, take:TYPE, host, deploy or admin"

// ParseGrants reads words such as write:Payment, take:Order*, host, deploy and
// admin. A word may hold several, separated by commas.
func ParseGrants(words []string) (space.Grants, error) {
	var g space.Grants
	if len(words) == 0 {
		return g, space.ErrInvalid.Errorf("a token needs a grant: allow %s", grantForms)
	}
	powers := map[string]*bool{"host": &g.Host, "deploy": &g.Deploy, "admin": &g.Admin}
	patterns := map[string]*[]string{"read": &g.Read, "write": &g.Write, "take": &g.Take}
	for word := range strings.SplitSeq(strings.Join(words, ","), ",") {
		word = strings.TrimSpace(word)
		access, pattern, _ := strings.Cut(word, ":")
		if power := powers[word]; power != nil {
			*power = true
		} else if list := patterns[access]; list != nil && isPattern(pattern) {
			*list = append(*list, pattern)
		} else {
			return space.Grants{}, space.ErrInvalid.Errorf("%.60q is not a grant: use %s; a TYPE may end in *", word, grantForms)
		}
	}
	return g, nil
}

func isPattern(pattern string) bool {
	return pattern == "*" || space.CheckTypeName(strings.TrimSuffix(pattern, "*")) == nil
}

// FormatGrants returns words that ParseGrants reads as g.
func FormatGrants(g space.Grants) []string {
	words := []string{}
	power := func(word string, granted bool) {
		if granted {
			words = append(words, word)
		}
	}
	access := func(prefix string, patterns []string) {
		for _, pattern := range patterns {
			words = append(words, prefix+pattern)
		}
	}
	power("admin", g.Admin)
	power("deploy", g.Deploy)
	power("host", g.Host)
	access("read:", g.Read)
	access("write:", g.Write)
	access("take:", g.Take)
	return words
}
