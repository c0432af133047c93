package cluster_test

import (
	"testing"

	"go.uber.org/goleak"
)

// TestMain fails if a closed node has left a goroutine behind.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}
