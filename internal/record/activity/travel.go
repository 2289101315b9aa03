package activity

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lines travel from a gateway whole, with what the JSON of one Line leaves out.
type Lines []Line

type wholeLine struct {
	Line         Line      `json:"line"`
	Undo         string    `json:"undo,omitzero"`
	WaitingUntil time.Time `json:"waiting_until,omitzero"`
	SendNow      bool      `json:"send_now,omitzero"`
}

// MarshalJSONTo writes the lines for UnmarshalJSONFrom.
func (lines Lines) MarshalJSONTo(out *jsontext.Encoder) error {
	whole := make([]wholeLine, len(lines))
	for i, l := range lines {
		whole[i] = wholeLine{l, l.Undo, l.WaitingUntil, l.SendNow}
	}
	return json.MarshalEncode(out, whole)
}

// UnmarshalJSONFrom reads them.
func (lines *Lines) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var whole []wholeLine
	if err := json.UnmarshalDecode(in, &whole); err != nil {
		return err
	}
	for _, w := range whole {
		if w.Line.Call == nil {
			return errors.New("a line has no call")
		}
		w.Line.Undo, w.Line.WaitingUntil, w.Line.SendNow = w.Undo, w.WaitingUntil, w.SendNow
		*lines = append(*lines, w.Line)
	}
	return nil
}

// An Activity travels as its lines, and is summed up again where it arrives.
type unsummed struct {
	Since    time.Time `json:"since,omitzero"`
	Cut      bool      `json:"cut,omitzero"`
	Archived bool      `json:"archived,omitzero"`
	Lines    Lines     `json:"lines"`
}

// MarshalJSONTo writes the activity for UnmarshalJSONFrom.
func (a *Activity) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, unsummed{a.Since, a.Cut, a.archived, a.lines})
}

// UnmarshalJSONFrom reads it.
func (a *Activity) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var u unsummed
	err := json.UnmarshalDecode(in, &u)
	a.Since, a.Cut, a.archived = u.Since, u.Cut, u.Archived
	a.sumUp(u.Lines)
	return err
}
