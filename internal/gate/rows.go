package gate

import (
	"context"
	"errors"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/sql"
)

// rowsSource returns the source of the rows that a call's UPDATE or DELETE would change, or nil if it has neither.
func (a *attempt) rowsSource(script *sql.Script) source {
	query, err := script.RowsQuery()
	if errors.Is(err, sql.ErrNoRowsToShow) {
		return nil
	}
	return func(ctx context.Context) (preview.Preview, *call.Refusal) {
		if err != nil {
			return preview.Failure(err.Error()), nil
		}
		p, wider, refusal := a.readRows(ctx, script, query)
		if wider == nil {
			return p, refusal
		}
		whole, _, refusal := a.readRows(ctx, script, wider)
		if whole.Failed() && refusal == nil {
			return p, nil // the columns that the statement sets are better than none
		}
		return whole, refusal
	}
}

// readRows sends one query. Wider is set if another would show more of each row.
func (a *attempt) readRows(
	ctx context.Context, script *sql.Script, query *sql.RowsQuery,
) (p preview.Preview, wider *sql.RowsQuery, refusal *call.Refusal) {
	arguments, err := a.Tool.RowsArguments(a.known.Facts, a.arguments(), query.SQL)
	if err != nil {
		return preview.Failure(err.Error()), nil, nil
	}
	read := a.ownRead(a.Tool.RowsTool(), arguments)
	p, refusal = a.readPreview(ctx, read, func(answer preview.Answer) (preview.Preview, error) {
		rows, err := query.Parse(answer.Raw)
		if err != nil {
			return preview.Preview{}, withAnswer(err, answer)
		}
		wider = query.Wider(rows)
		return preview.OfRows(rows, script.Risks), nil
	})
	return p, wider, refusal
}

// withAnswer adds what the server said, since many report a database's error as an ordinary result.
func withAnswer(err error, answer preview.Answer) error {
	if text, isText := answer.Value.(string); isText && len(text) <= maxText {
		return errors.New(err.Error() + ". It said: " + text)
	}
	return err
}
