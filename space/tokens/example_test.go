package tokens_test

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/space/spacetest"
	"github.com/tuplegrid/tuplegrid/space/tokens"
)

func Example() {
	ctx, s := context.Background(), spacetest.New()
	_, err := tokens.Create(ctx, s, tokens.Spec{Name: "payments", Allow: []string{"write:Payment", "read:collection/*"}})
	all, _ := tokens.List(ctx, s)
	fmt.Println(all[0].Name, all[0].Allow, err)
	fmt.Println(tokens.Revoke(ctx, s, "payments"))
	fmt.Println(tokens.Revoke(ctx, s, "payments"))
	// Output:
	// payments [read:collection/* write:Payment] <nil>
	// <nil>
	// there is no token "payments"
}
