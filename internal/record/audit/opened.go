package audit

// Opened is the event of somebody being shown a call's arguments, preview or result.
const Opened = "opened"

// A Viewer is who opened a call, and how that is known.
type Viewer struct {
	Name string `json:"name"`
	Via  string `json:"via"`
}
