package intent

import (
	"context"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/undo/files"
)

// An Intent is a call that its requester will make itself, if it may.
type Intent struct {
	Server    string     `json:"server"`
	Tool      string     `json:"tool"`
	Arguments wire.Value `json:"arguments,omitzero"`
	// Place is where the requester says that it will run, such as a working
	// directory. Each place is an instance of its own.
	Place string    `json:"place,omitzero"`
	Host  call.Host `json:"host,omitzero"`
	// Roots are the folders of its project. They are never sent, since a gateway elsewhere believes no such claim.
	Roots []string `json:"-"`
}

// Options say what one request does about an intent.
type Options struct {
	Wait  time.Duration // for people to decide
	Claim bool          // as soon as it may be claimed
}

// A Step is what the requester of an intent does next.
type Step string

// The steps. Of all the answers about one intent, at most one says StepRun.
const (
	StepWait  Step = "wait"
	StepClaim Step = "claim"
	StepRun   Step = "run"
	StepStop  Step = "stop"
)

// A Status is what a requester is told of an intent.
type Status struct {
	ID        string     `json:"id"`
	State     call.State `json:"state"`
	Next      Step       `json:"next"`
	Code      call.Code  `json:"code,omitzero"`
	Retry     bool       `json:"retry,omitzero"`
	Approved  bool       `json:"approved,omitzero"`  // by people or their grant, and not by a rule; only with StepRun
	Message   string     `json:"message,omitzero"`   // for a model
	Arguments wire.Value `json:"arguments,omitzero"` // as stored; only with StepRun
	Deadline  time.Time  `json:"deadline,omitzero"`  // for the decision, the claim or the report; a plain read has none
}

// ErrNoIntent does not tell another requester's intent from one that does not exist.
var ErrNoIntent = errors.New("this agent has no intent with that id")

// Local is the Service of the gate in this process, for one requester.
type Local struct {
	Gate *gate.Gate
	From call.Origin
}

// Submit takes an intent through the gate. It waits no longer than the policy would for any call.
func (l Local) Submit(ctx context.Context, intent Intent, options Options) (Status, error) {
	k, request := l.newRequest(intent, options)
	return statusOf(k, l.Gate.Call(ctx, request)), nil
}

func statusOf(k *kind, result gate.Result) Status {
	status := k.status(result)
	status.Approved = status.Next == StepRun && len(result.Call.Approvers) > 0
	return status
}

func (l Local) newRequest(intent Intent, options Options) (*kind, *gate.Request) {
	instance := l.Gate.Store.Key.Tag("intents", []byte(intent.Server), []byte(intent.Place))
	k := &kind{instance: instance, place: intent.Place}
	request := l.request(k, options)
	request.Server, request.Tool, request.From.Host = intent.Server, intent.Tool, intent.Host
	if intent.Arguments != nil {
		request.Params = wire.Object{{Name: "arguments", Value: intent.Arguments}}
	}
	if intent.Roots != nil {
		request.Kind = rooted{k, intent.Roots}
	}
	return k, request
}

// Follow comes back to an intent.
func (l Local) Follow(ctx context.Context, id string, options Options) (Status, error) {
	c, err := l.find(id)
	if err != nil {
		return Status{}, err
	}
	k := &kind{instance: c.Instance}
	return statusOf(k, l.Gate.Follow(ctx, l.request(k, options), c)), nil
}

// Report records what the requester says became of a claimed intent.
func (l Local) Report(ctx context.Context, id string, outcome call.State) (Status, error) {
	c, err := l.find(id)
	if err == nil {
		c, err = l.Gate.Report(c, outcome)
	}
	if err == nil {
		err = l.Gate.ReverseReported(ctx, c, files.Undoer{Gate: l.Gate})
	}
	if err != nil {
		return Status{}, err
	}
	return Status{ID: c.ID, State: c.State, Next: StepStop, Code: c.Code}, nil
}

// Replace records that the requester made another call in the place of an intent that it was told to run.
func (l Local) Replace(_ context.Context, id string, ran Intent) (Status, error) {
	c, err := l.find(id)
	if err != nil && !errors.Is(err, ErrNoIntent) { // as a plain read is not
		return Status{}, err
	}
	_, request := l.newRequest(ran, Options{})
	c, err = l.Gate.Replace(id, c, request)
	if err != nil || c == nil {
		return Status{ID: id, State: call.Failed, Next: StepStop}, err
	}
	return Status{ID: id, State: c.State, Next: StepStop}, nil
}

func (l Local) request(k *kind, options Options) *gate.Request {
	k.Gate = l.Gate
	k.here = !l.Gate.Serving && l.Gate.Sandbox == call.Sandbox{}
	return &gate.Request{Kind: k, From: l.From, Intent: true, Wait: options.Wait, NoClaim: !options.Claim}
}

func (l Local) find(id string) (*call.Call, error) {
	c, err := l.Gate.Find(l.From, id)
	if errors.Is(err, store.ErrUnknownCall) || err == nil && !c.Intent {
		return nil, ErrNoIntent
	}
	return c, err
}
