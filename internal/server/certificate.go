package server

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
)

// A certificate follows its two files, so that renewing it needs no restart.
type certificate struct {
	certFile, keyFile string
	warn              func(string)

	mu      sync.Mutex
	stamp   string // of the files as they were last read, whether or not they were good
	current *tls.Certificate
}

// load reads the files if they have changed. It keeps the last good pair, since
// a renewal replaces one file before the other.
func (c *certificate) load() error {
	stamp := ""
	for _, path := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
		}
		stamp += ";"
	}
	if stamp == c.stamp {
		return nil
	}
	c.stamp = stamp
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key must be a PEM certificate and its unencrypted key: %w", err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		c.warn("keeping the earlier certificate: " + err.Error())
	}
	return c.current, nil
}
