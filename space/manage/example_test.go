package manage_test

import (
	"context"
	"fmt"

	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/space/manage"
	"github.com/tuplegrid/tuplegrid/space/spacetest"
)

func ExampleRetryDead() {
	type Job struct{ N int }
	ctx, s := context.Background(), spacetest.New()
	for n := range 3 {
		_, _ = space.Write(ctx, s, Job{n})
		job, _ := space.ClaimOne[Job](ctx, s)
		_, _ = space.Do(ctx, s, space.FailOp{Claim: job.Claim(), Permanent: true})
	}
	some, _ := manage.ParseTemplate(ctx, s, "Job", []string{"n>0"})
	fmt.Println(manage.RetryDead(ctx, s, some))
	fmt.Println(manage.DropDead(ctx, s, space.Match("Job")))
	// Output:
	// 2 <nil>
	// 1 <nil>
}
