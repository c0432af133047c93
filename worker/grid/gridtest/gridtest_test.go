package gridtest_test

import "testing"

func TestTheExample(t *testing.T) { doubling(t) }
