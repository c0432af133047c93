package console

import (
	"math"
	"testing"
)

func TestAnyNumbersGetAFewTicks(t *testing.T) {
	numbers := []float64{0, math.SmallestNonzeroFloat64, 1e-5, 0.003, 1, 12345, math.MaxFloat64, math.Inf(1), math.NaN()}
	for _, low := range numbers {
		for _, high := range numbers {
			if c := barChart("", []string{"low", "high"}, []float64{-low, high}); len(c.YTicks) > 8 {
				t.Errorf("from %g to %g there are %d ticks", -low, high, len(c.YTicks))
			}
		}
	}
}
