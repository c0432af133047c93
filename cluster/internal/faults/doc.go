// Package faults is the fault suite. Its tests run `space serve` processes,
// built with the tag faults, under load and through seeded faults, and check
// what docs/guarantees.md promises. The long run is
//
//	go test ./cluster/internal/faults -run SeededFaults -v -timeout 0 -rounds 200 -seed 1
//
// A seed fixes the faults and their victims, but not the system's timing.
package faults
