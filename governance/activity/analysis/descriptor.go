package analysis

import _ "embed" // for Descriptor

// Descriptor is the YAML of a deployment that starts the activity store, and
// turns responses into response times and SLA situations.
//
//go:embed monitoring.yaml
var Descriptor string

// The collections that Descriptor keeps. They have RTGov's names.
const (
	ResponseTimes = "ServiceResponseTimes"
	Situations    = "Situations"
)
