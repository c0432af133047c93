package analysis

import "embed"

// DescriptorFile names, in Files, the descriptor that starts the activity store
// and turns responses into response times and SLA situations.
const DescriptorFile = "monitoring.yaml"

// Files holds the descriptor, for a descriptor.Source.
//
//go:embed monitoring.yaml
var Files embed.FS

// Descriptor is its text.
//
//go:embed monitoring.yaml
var Descriptor string

// The collections that the descriptor keeps. They have RTGov's names.
const (
	ResponseTimes = "ServiceResponseTimes"
	Situations    = "Situations"
)
