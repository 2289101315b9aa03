package remote

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
)

type namedDecision struct {
	ID       string   `json:"id"`
	Decision decision `json:"decision"`
}

// DecideAll gives one answer to several calls in one step.
func (c *Client) DecideAll(ctx context.Context, all []*Shown, answer approval.Answer) error {
	var batch []namedDecision
	for _, shown := range all {
		d, err := c.signDecision(shown, answer)
		if err != nil {
			return approval.NothingSigned(shown.View.ID, err)
		}
		batch = append(batch, namedDecision{shown.View.ID, d})
	}
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, "decisions", body, new(struct{}))
}

func (s server) decideAll(r request) (any, error) {
	var batch []namedDecision
	if json.Unmarshal(r.body, &batch) != nil || len(batch) > approval.MaxTogether {
		return nil, errors.New("that is not a list of decisions")
	}
	var all []approval.Submission
	for _, one := range batch {
		signed, err := r.submission(one.ID, one.Decision)
		if err != nil {
			return nil, approval.NothingSigned(one.ID, err)
		}
		all = append(all, signed)
	}
	return struct{}{}, s.SubmitAll(all)
}
