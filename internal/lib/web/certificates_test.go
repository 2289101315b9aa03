package web

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestAddAuthorities(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for text, usable := range map[string]bool{certificate: true, "\uFEFF" + certificate: true, "no certificate": false} {
		path, roots := filepath.Join(t.TempDir(), "ca.pem"), x509.NewCertPool()
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := AddAuthorities(roots, path)
		_, untrusted := server.Certificate().Verify(x509.VerifyOptions{Roots: roots})
		if (err == nil) != usable || (untrusted == nil) != usable {
			t.Errorf("%.20q: loading gave %v, and verifying %v", text, err, untrusted)
		}
	}
}
