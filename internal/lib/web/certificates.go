package web

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// AddAuthorities adds the PEM certificates in a file to roots. The file may begin with a byte order mark.
func AddAuthorities(roots *x509.CertPool, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(text, []byte("\uFEFF"))) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}
