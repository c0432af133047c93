package analysis

import "embed"

// Files holds DescriptorFile, which starts the activity store and turns
// responses into response times and SLA situations.
//
//go:embed monitoring.yaml
var Files embed.FS

// DescriptorFile names the descriptor in Files.
const DescriptorFile = "monitoring.yaml"

// The collections that the descriptor keeps. They have RTGov's names.
const (
	ResponseTimes = "ServiceResponseTimes"
	Situations    = "Situations"
)
