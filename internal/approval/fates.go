package approval

// Fates are all of them, in the order in which a call can meet them.
var Fates = []Fate{FateWaiting, FateReady, FateUnderway, FateDone, FateFailed, FateUnknown, FateUnsent}

// Heading names the calls that have this fate, for a filter.
func (f Fate) Heading() string {
	return map[Fate]string{
		FateWaiting: "Waiting", FateReady: "Approved, not yet sent", FateUnderway: "Being sent", FateDone: "Succeeded",
		FateFailed: "Failed", FateUnknown: "Uncertain", FateUnsent: "Not sent, for any cause",
	}[f]
}
