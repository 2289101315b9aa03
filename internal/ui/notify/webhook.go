package notify

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A webhook posts JSON that is signed as Standard Webhooks says.
type webhook config.Channel

type webhookEvent struct {
	Type      string      `json:"type"`
	Timestamp time.Time   `json:"timestamp"`
	Data      webhookData `json:"data"`
}

type webhookData struct {
	ID        string     `json:"id,omitzero"`
	Server    string     `json:"server,omitzero"`
	Tool      string     `json:"tool,omitzero"`
	Tools     []string   `json:"tools,omitempty"`
	Agent     string     `json:"agent,omitzero"`
	For       string     `json:"acting_for,omitzero"`
	Delegate  string     `json:"delegate,omitzero"`
	Shown     wire.Value `json:"shown,omitzero"`
	ExpiresAt time.Time  `json:"expires_at,omitzero"`
	Disproved bool       `json:"disproved,omitzero"`
	State     call.State `json:"state,omitzero"`
	Code      call.Code  `json:"code,omitzero"` // of a call that has ended
	Text      string     `json:"text,omitzero"` // who has decided what, and where it stands
	URL       string     `json:"url,omitzero"`
}

func (w webhook) send(ctx context.Context, m *message) (string, error) {
	data := webhookData{Server: m.Subject, Tools: m.tools, URL: m.link}
	if c := cmp.Or(m.call, m.reused); c != nil {
		data = webhookData{ID: c.ID, Server: c.Server, Tool: c.Tool, Agent: c.Agent, For: c.For, Shown: c.Shown, ExpiresAt: c.Deadline(), URL: m.link}
		data.Disproved, data.State, data.Text = c.Disproved, c.State, strings.Join(m.account, " ")
		if m.tellsEnd() {
			data.Code = c.Code
		}
	}
	if g := m.grant; g != nil {
		data = webhookData{ID: g.ID, Server: g.Server, Tool: g.Tool, Agent: g.Agent, For: g.For, ExpiresAt: g.ExpiresAt}
		data.URL = m.link
	}
	if d := m.delegation; d != nil {
		data = webhookData{ID: d.ID, For: d.From, Delegate: d.To, ExpiresAt: d.Until, URL: m.link}
	}
	text, err := json.Marshal(webhookEvent{m.Event, time.Now().UTC(), data}, jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", err
	}
	return "", w.post(ctx, m.ID, http.Header{}, []byte(escape.Block(string(text))))
}

// expand returns the address and the signing key.
func (w webhook) expand() (*url.URL, []byte, error) {
	to, addressErr := expandURL(w.Webhook)
	secret, secretErr := config.Expand(w.Secret)
	if err := cmp.Or(addressErr, secretErr); err != nil {
		return nil, nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) < 24 {
		return nil, nil, errors.New("the secret must be at least 24 bytes in base64, with or without whsec_ before it; " +
			"make one with `openssl rand -base64 32`")
	}
	return to, key, nil
}

func (w webhook) post(ctx context.Context, id string, header http.Header, body []byte) error {
	to, key, err := w.expand()
	if err != nil {
		return err
	}
	id, now := "msg_"+id, strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", now)
	header.Set("Webhook-Signature", sign(key, id, now, body))
	return post(ctx, to, header, body)
}

// PostSigned sends any body as a webhook channel would. The address and the
// secret may hold references, and the error is fit for a log.
func PostSigned(ctx context.Context, address, secret, id string, header http.Header, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return withoutURL(webhook{Webhook: address, Secret: secret}.post(ctx, id, header, body))
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
