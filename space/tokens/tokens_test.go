package tokens_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/space/tokens"
)

func TestNames(t *testing.T) {
	for name, want := range map[string]error{
		"ada@shop.example": nil, "7_up-x": nil, strings.Repeat("é", 64): nil,
		"": space.ErrInvalid, "-a": space.ErrInvalid, "a b": space.ErrInvalid, "a\n": space.ErrInvalid,
		"a\xff": space.ErrInvalid, strings.Repeat("a", 65): space.ErrInvalid,
	} {
		if _, err := tokens.Create(t.Context(), spacetest.New(), tokens.Spec{Name: name, Allow: []string{"host"}}); !errors.Is(err, want) {
			t.Errorf("%q gives %v, want %v", name, err, want)
		}
	}
}
