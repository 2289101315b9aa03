package config

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
)

// Evidence says what leaves the machine, so that a change to the store can be shown.
type Evidence struct {
	Checkpoints Receivers `json:"checkpoints,omitzero"`
	Stream      Receivers `json:"stream,omitzero"`
}

// Receivers are a file, a webhook, or both.
type Receivers struct {
	File          string   `json:"file,omitempty"`          // an absolute path, which may hold references
	Webhook       string   `json:"webhook,omitempty"`       // a URL, which may hold references
	Secret        string   `json:"secret,omitempty"`        // a reference to the webhook's signing secret
	Authorization string   `json:"authorization,omitempty"` // a reference to that header's value
	Interval      Duration `json:"interval,omitzero"`
}

// How often new records are looked for where the file is silent, and at the most.
const (
	DefaultCheckpointInterval = time.Minute
	DefaultStreamInterval     = time.Second
	minEvidenceInterval       = 100 * time.Millisecond
)

var evidenceShape = object(func(k *keys, e *Evidence) {
	field(k, "checkpoints", "Where signed checkpoints of the record are sent.", receiversShape, &e.Checkpoints)
	field(k, "stream", "Where every record is sent, in order and at least once.", receiversShape, &e.Stream)
})

var receiversShape = object(func(k *keys, r *Receivers) {
	field(k, "file", "The absolute path of a file to append to. Its folder must exist.", absolutePath, &r.File)
	field(k, "webhook", "An https or loopback URL to post to. It needs a `secret`.", secretURL, &r.Webhook)
	field(k, "secret", "A reference to the secret that signs each post.", secret, &r.Secret)
	field(k, "authorization", "A reference to the value of an `Authorization` header, if the webhook needs one.",
		secret, &r.Authorization)
	field(k, "interval", "The shortest time between messages. It must be at least `100ms`. Default: `1m` for "+
		"checkpoints, `1s` for the stream.", duration, &r.Interval)
})

// One policy serves machines of every system, so each system's form will do.
var absolutePath = single(anyString, "an absolute path", func(s string) (string, string) {
	s = strings.TrimSpace(s)
	if err := checkReferences(s); err != nil {
		return "", err.Error()
	}
	if otherRoot, _ := regexp.MatchString(`^([A-Za-z]:[\\/]|\\\\|\$\{(env|file):)`, s); !otherRoot && !path.IsAbs(s) {
		return "", "begin it with / or a drive, or with a reference such as ${env:HOME}: gateways start in many folders"
	}
	return s, ""
})

func (c *checker) checkEvidence() {
	if c.damaged {
		return
	}
	c.checkReceivers("checkpoints", c.Evidence.Checkpoints)
	c.checkReceivers("stream", c.Evidence.Stream)
	if file := c.Evidence.Stream.File; file != "" && file == c.Evidence.Checkpoints.File {
		c.fail(at("evidence", "stream", "file"), "the stream and the checkpoints have the same file", "give each its own")
	}
}

func (c *checker) checkReceivers(name string, r Receivers) {
	path, about := at("evidence", name), fmt.Sprintf("evidence.%s ", name)
	address, notURL := WebURL(r.Webhook)
	switch {
	case r == Receivers{}:
	case r.File == "" && r.Webhook == "":
		c.fail(path, about+"has nowhere to go", "add file: or webhook:")
	case r.Webhook != "" && r.Secret == "":
		c.fail(path, about+"has no secret to sign with", "add secret: ${env:NAME}")
	case r.Webhook == "" && r.Secret+r.Authorization != "":
		c.fail(path, about+"has a secret that it would not use", "secret and authorization are for webhook")
	case notURL == nil && !Confidential(address):
		c.fail(below(path, "webhook"), about+"would cross the network in the clear", "use https://")
	case r.Interval != 0 && time.Duration(r.Interval) < minEvidenceInterval:
		c.fail(below(path, "interval"), about+"has too short an interval", fmt.Sprintf("write %s or more", minEvidenceInterval))
	}
}
