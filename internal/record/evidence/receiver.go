// Package evidence takes the record out of the store: as checkpoints and a
// stream that gateways send, and as exports and archives that people ask for.
package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/notify"
)

// A receiver is one file or one webhook.
type receiver struct {
	config.Receivers
	name            string // its place in the policy
	stream, webhook bool
	interval        time.Duration
}

func receivers(settings config.Evidence) (all []receiver) {
	add := func(kind string, to config.Receivers, usual time.Duration) {
		r := receiver{Receivers: to, stream: kind == "stream", interval: cmp.Or(time.Duration(to.Interval), usual)}
		r.name = "evidence." + kind + ".file"
		if to.File != "" {
			all = append(all, r)
		}
		r.name, r.webhook = "evidence."+kind+".webhook", true
		if to.Webhook != "" {
			all = append(all, r)
		}
	}
	add("checkpoints", settings.Checkpoints, config.DefaultCheckpointInterval)
	add("stream", settings.Stream, config.DefaultStreamInterval)
	return all
}

// The most that one message of the stream holds, unless a single record is larger.
const (
	batchRecords = 1000
	batchBytes   = 900_000
)

// A message takes a receiver from one place in the log to another.
type message struct {
	after       int64
	last        audit.Head
	contentType string
	body        []byte
}

// compose returns the next message for a receiver that has the log up to after.
func (r receiver) compose(s *store.Store, whole audit.Tree, after int64) (m message, err error) {
	if !r.stream {
		note := whole.Checkpoint(s.Key)
		m = message{after, whole.Head, "application/json", []byte(note)}
		if r.webhook {
			m.body = fmt.Appendf(nil, `{"type":"checkpoint","timestamp":%q,"data":{"records":%d,"note":%s}}`+"\n",
				call.Now().Format(time.RFC3339), whole.Seq, wire.String(note))
		}
		return m, nil
	}
	m = message{after: after, contentType: "application/x-ndjson"}
	full := false
	_, err = s.ReadLog(whole, after, min(whole.Seq, after+batchRecords), func(line []byte) error {
		full = full || len(m.body) > 0 && len(m.body)+len(line) >= batchBytes
		if !full {
			m.body = append(append(m.body, line...), '\n')
			m.last, _ = audit.HeadOf(line) // it has been verified
		}
		return nil
	})
	return m, err
}

// deliver returns once the receiver has m for good.
func (r receiver) deliver(ctx context.Context, s *store.Store, m message) error {
	if !r.webhook {
		return appendFile(r.File, m.body)
	}
	header := http.Header{"Content-Type": {m.contentType}}
	authorization, err := config.Expand(r.Authorization)
	if err != nil {
		return err
	}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	if address, err := config.Expand(r.Webhook); err == nil {
		if u, err := config.WebURL(address); err == nil && !config.Confidential(u) {
			return errors.New("it would cross the network in the clear; use https://")
		}
	}
	// The same records have the same id each time that they are sent. A restored log uses their numbers for others.
	id := s.Key.Tag("message", fmt.Append(nil, r.name, m.after, m.last.Hash))
	return notify.PostSigned(ctx, r.Webhook, r.Secret, id, header, m.body)
}

func appendFile(written string, text []byte) error {
	path, err := config.Expand(written)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%s is not an absolute path on this machine", escape.Line(written))
	}
	// A missing folder is not made: it may be a mount that has gone.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so nothing that is written to it can be synced", path)
	}
	if last := []byte{'\n'}; info.Size() > 0 {
		file.ReadAt(last, info.Size()-1)
		if last[0] != '\n' {
			text = append([]byte{'\n'}, text...) // a crash cut a line short
		}
	}
	if _, err := file.Write(text); err != nil {
		os.Truncate(path, info.Size()) // so that a full disk leaves no half of a message
		return err
	}
	if info.Size() == 0 {
		return errors.Join(file.Sync(), atomicfile.SyncName(path))
	}
	return file.Sync()
}

// Statuses says how sending to each receiver is going. Undelivered counts records.
func Statuses(s *store.Store, settings config.Evidence) (statuses []notify.Status, err error) {
	for _, r := range receivers(settings) {
		state, stateErr := s.ChannelState(s.Reader, r.name)
		sent, cursorErr := s.Cursor(r.name)
		size, countErr := s.RecordCount()
		if err := cmp.Or(stateErr, cursorErr, countErr); err != nil {
			return nil, err
		}
		statuses = append(statuses, notify.Status{
			Name: r.name, Undelivered: int(max(0, size-sent)), Failures: state.Failures, Problem: state.Problem, TriedAt: state.TriedAt,
		})
	}
	return statuses, nil
}
