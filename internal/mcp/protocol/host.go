package protocol

// A HostIdentifier is a Caller that can say which host it reaches. Where a
// server does not say which call a message belongs to, the message is passed on
// only if every call in flight has the same HostID. A Caller without one counts
// as a host of its own.
type HostIdentifier interface{ HostID() string }

// A Rejoiner is a Caller whose host may drop a question and repeat its request.
type Rejoiner interface {
	// AllowRejoin says that a repetition of the request is the same call, and so
	// should get any question that is open rather than wait behind it.
	AllowRejoin()
}
