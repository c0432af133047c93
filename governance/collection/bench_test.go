package collection_test

import (
	"fmt"
	"testing"

	"github.com/tuplegrid/tuplegrid/space"
)

func BenchmarkCollection(b *testing.B) {
	for name, definition := range map[string]string{
		"list":      `{from: Call, consume: true, max_items: 1000}`,
		"map":       `{from: Call, consume: true, key: op, set: {total: (old.total ?? 0) + ms}}`,
		"aggregate": `{from: Call, consume: true, aggregate: {every: 1s, by: op, set: {n: count(), mean: avg(ms), most: max(ms)}}}`,
	} {
		b.Run(name, func(b *testing.B) {
			f := start(b, "c: "+definition)
			writes := make([]space.WriteOp, 1000)
			for i := range writes {
				writes[i] = space.WriteOp{Type: "Call", Fields: f.Fields(fmt.Sprintf(`{"op":"op%d","ms":%d,"service":"orders"}`, i%20, i))}
			}
			b.ResetTimer()
			for left := b.N; left > 0; left -= len(writes) {
				_, err := space.WriteBatch(b.Context(), f, writes[:min(left, len(writes))])
				if f.Must(err); left%100_000 < len(writes) {
					f.settle("c")
				}
			}
			f.settle("c")
		})
	}
}
