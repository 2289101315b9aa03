package notify

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/config"
)

const (
	// ntfyPace is the rate at which an ntfy server, as it comes, lets a visitor go on.
	ntfyPace = 5 * time.Second
	// ntfyBody keeps a message under the server's 4,096 bytes, and under twice that as JSON.
	ntfyBody = 3000
)

// An ntfy publishes to a topic. It does so as JSON, so that no text is in a header.
type ntfy config.Channel

// expand returns the topic's address and the token.
func (n ntfy) expand() (*url.URL, string, error) {
	server, addressErr := expandURL(n.Ntfy)
	token, tokenErr := config.Expand(n.Token)
	return server, token, cmp.Or(addressErr, tokenErr)
}

func (n ntfy) send(ctx context.Context, m *message) (string, error) {
	server, token, err := n.expand()
	if err != nil {
		return "", err
	}
	var topic string
	server.Path, topic = path.Split(strings.TrimRight(server.Path, "/"))
	if topic == "" {
		return "", errors.New("the address names no topic; write it like https://ntfy.example.com/TOPIC")
	}
	if (token != "" || server.User != nil) && !config.Confidential(server) {
		return "", errors.New("the credential would cross the network in the clear; use https://")
	}
	header := http.Header{}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	body, err := json.Marshal(struct {
		Topic   string `json:"topic"`
		Title   string `json:"title"`
		Message string `json:"message"`
		Click   string `json:"click,omitzero"`
	}{topic, m.title(), m.body(ntfyBody), m.link})
	if err != nil {
		return "", err
	}
	return "", post(ctx, server, header, body)
}
