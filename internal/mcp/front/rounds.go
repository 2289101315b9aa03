package front

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	// statePrefix marks a requestState as ours. Any other is a server's.
	statePrefix = "writehold.round."
	// roundTimeout is how long a host has to come back with its answers.
	roundTimeout = 10 * time.Minute
)

var unknownState = invalidParams("this requestState is unknown, used, expired or belongs to another request; send the request again without it")

// A question is one input that a modern host has been or will be asked for.
type question struct {
	key     string
	method  string
	request wire.Value
	answer  chan protocol.Reply
}

func hasOurState(params wire.Object) bool {
	return strings.HasPrefix(params.Text("requestState"), statePrefix)
}

// requestDigest is the same for a request and its repetition, and for nothing else.
func requestDigest(r *protocol.Request) [sha256.Size]byte {
	name, _ := protocol.RoutingName(r.Method, r.Params)
	text := wire.AppendString(wire.String(r.Method), name)
	arguments := r.Params.Get("arguments")
	if arguments == nil || arguments.Kind() == 'n' {
		arguments = wire.Value("{}")
	}
	if value, err := wire.Decode(arguments); err == nil {
		return sha256.Sum256(wire.AppendCanonical(text, value))
	}
	return sha256.Sum256(append(text, arguments...))
}

func (f *flight) askInRounds(ctx context.Context, inputs []protocol.Input) ([]protocol.Reply, error) {
	answers := make([]chan protocol.Reply, len(inputs))
	f.mu.Lock()
	if f.finished {
		f.mu.Unlock()
		return nil, errors.New("the request has ended")
	}
	for i, input := range inputs {
		answers[i] = make(chan protocol.Reply, 1)
		if f.first.mayPark() && canAnswer(f.first.request.Client, input.Method) {
			f.addQuestionLocked(input, answers[i])
		} else {
			answers[i] <- methodNotFound(input.Method)
		}
	}
	defer f.withdraw(answers)
	f.task.changedLocked()
	f.nextRoundAndUnlock()
	return collect(ctx, f.first.ctx.Done(), answers)
}

func (f *flight) addQuestionLocked(input protocol.Input, answer chan protocol.Reply) {
	key := input.Key
	if key == "" || slices.ContainsFunc(f.questions, func(q *question) bool { return q.key == key }) {
		key = "input_" + rand.Text()
	}
	request := wire.Object{{Name: "method", Value: wire.String(input.Method)}, {Name: "params", Value: inputParams(input).Value()}}
	f.questions = append(f.questions, &question{key, input.Method, request.Value(), answer})
}

func (f *flight) withdraw(answers []chan protocol.Reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.questions = slices.DeleteFunc(f.questions, func(q *question) bool { return slices.Contains(answers, q.answer) })
}

func (f *flight) inputRequestsLocked() wire.Value {
	var requests wire.Object
	for _, q := range f.questions {
		requests = append(requests, wire.Member{Name: q.key, Value: q.request})
	}
	return requests.Value()
}

// takeResponsesLocked ignores responses that nobody asked for, as the specification says.
func (f *flight) takeResponsesLocked(responses wire.Object) {
	f.questions = slices.DeleteFunc(f.questions, func(q *question) bool {
		response := responses.Object(q.key)
		if response != nil {
			q.answer <- protocol.Reply{Result: response}
		}
		return response != nil
	})
}

// nextRoundAndUnlock parks the flight if it has questions and a host to put them to.
func (f *flight) nextRoundAndUnlock() {
	x := f.current
	if x == nil || len(f.questions) == 0 {
		f.mu.Unlock()
		return
	}
	state := statePrefix + rand.Text()
	round := &parkedFlight{key: state, flight: f, digest: requestDigest(&f.first.request)}
	if !x.conn.core.parked.add(x.conn.Endpoint, round, roundTimeout) {
		for _, q := range f.questions {
			q.answer <- protocol.Failure(wire.CodeInternal, "too many requests are waiting for this host's input")
		}
		f.questions = nil
		f.mu.Unlock()
		return
	}
	f.current = nil
	result := wire.Single("resultType", wire.String("input_required")).
		With("inputRequests", f.inputRequestsLocked()).With("requestState", wire.String(state))
	f.mu.Unlock()
	f.answerEarly(x, result)
}

// resume hands x to the flight that its requestState names. The Backend never
// sees the repeated request: only the answers in it.
func (x *exchange) resume() {
	params := x.request.Params
	responses := params.Object("inputResponses")
	if responses == nil && params.Get("inputResponses") != nil {
		x.answer(invalidParams("inputResponses must be an object"))
		return
	}
	f := x.conn.core.parked.takeRound(x.conn.Endpoint, params.Text("requestState"), requestDigest(&x.request))
	if f == nil {
		x.answer(unknownState)
		return
	}
	f.continueWith(x, responses)
}

// takeDroppedRound returns the flight that x repeats without its requestState,
// if that is the same call. The state is spent, so only one request goes on with it.
func (x *exchange) takeDroppedRound() *flight {
	if !x.mayPark() || x.request.Params.Get("requestState") != nil {
		return nil
	}
	parked := &x.conn.core.parked
	rounds := parked.list(x.conn.Endpoint, false)
	if len(rounds) == 0 {
		return nil
	}
	repeated := requestDigest(&x.request)
	for _, s := range rounds {
		if s.digest == repeated && s.flight.awaitsRejoin(x.request.Client) {
			return parked.takeRound(x.conn.Endpoint, s.key, repeated)
		}
	}
	return nil
}

func (f *flight) awaitsRejoin(client *protocol.Client) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	unanswerable := func(q *question) bool { return !canAnswer(client, q.method) }
	return f.rejoins.Load() && !f.finished && !slices.ContainsFunc(f.questions, unanswerable)
}

// continueWith makes x the exchange that gets the next round or the Reply.
func (f *flight) continueWith(x *exchange, responses wire.Object) {
	f.mu.Lock()
	if !f.finished {
		f.current = x
		context.AfterFunc(x.ctx, f.first.cancel)
		f.takeResponsesLocked(responses)
		f.nextRoundAndUnlock()
		return
	}
	reply := unknownState
	if f.held != nil {
		reply = *f.held
	}
	f.mu.Unlock()
	f.answer(x, reply)
}
