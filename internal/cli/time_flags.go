package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/evidence"
)

// A timeFlag is a flag that takes a date, a time, or how long ago.
type timeFlag struct{ *time.Time }

func (timeFlag) Type() string { return "when" }

func (timeFlag) String() string { return "" }

func (m timeFlag) Set(text string) (err error) {
	var ago config.Duration
	if ago.UnmarshalText([]byte(text)) == nil {
		*m.Time = time.Now().Add(-time.Duration(ago))
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", time.RFC3339} {
		*m.Time, err = time.ParseInLocation(layout, text, time.Local)
		if err == nil {
			return nil
		}
	}
	return errors.New("write a date like 2027-01-31, a time like 2027-01-31T09:00:00Z, or an age like 90d")
}

func periodFlags(command *cobra.Command) *evidence.Period {
	p := new(evidence.Period)
	command.Flags().Var(timeFlag{&p.Since}, "since", "from this date, time or age, such as 2027-01-01 or 30d")
	command.Flags().Var(timeFlag{&p.Until}, "until", "up to this date, time or age, which is left out")
	return p
}

func checkPeriod(p evidence.Period) error {
	if !p.Until.IsZero() && !p.Since.Before(p.Until) {
		return usageError("--since must come before --until, which is itself left out")
	}
	return nil
}
