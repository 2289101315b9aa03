package egress

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"net"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/store"
)

const (
	authoritySecret = "egress authority" // its name in the store's vault
	authorityLife   = 10 * 365 * 24 * time.Hour
	leafLife        = 30 * 24 * time.Hour
	backdating      = 24 * time.Hour // for a container whose clock is behind
	maxLeaves       = 1024           // agents choose the names
)

// An issuer makes a certificate for each name that agents dial. Its key is encrypted in the store.
type issuer struct {
	store *store.Store

	mu        sync.Mutex
	authority *tls.Certificate
	leafKey   *ecdsa.PrivateKey // this process's, for every leaf
	leaves    map[string]*tls.Certificate
}

func (i *issuer) certificate() ([]byte, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if err := i.load(); err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.authority.Certificate[0]}), nil
}

// load reads the store's authority, and makes one if it has none that will outlast a leaf.
func (i *issuer) load() error {
	if i.authority != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), greeting)
	defer cancel()
	vault := i.store.Vault()
	unlock, err := vault.Lock(ctx, authoritySecret) // or two new gateways would each make one
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := vault.Get(ctx, authoritySecret)
	if err != nil {
		return err
	}
	authority, err := tls.X509KeyPair(stored, stored)
	if err != nil || time.Until(authority.Leaf.NotAfter) < leafLife {
		stored = newAuthority()
		if err := vault.Put(ctx, authoritySecret, stored); err != nil {
			return err
		}
		authority, err = tls.X509KeyPair(stored, stored)
	}
	if err == nil {
		i.authority, i.leafKey, i.leaves = &authority, newKey(), map[string]*tls.Certificate{}
	}
	return err
}

func newKey() *ecdsa.PrivateKey {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the system's randomness does not fail
	return key
}

// keyID is what strict clients, such as Python's, want on every certificate.
func keyID(key *ecdsa.PrivateKey) []byte {
	public, _ := key.PublicKey.Bytes()
	sum := sha256.Sum256(public)
	return sum[:20]
}

// newAuthority returns a certificate and its key, as PEM.
func newAuthority() []byte {
	key, now := newKey(), time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "writehold " + hex.EncodeToString(keyID(key)[:4])},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(authorityLife), SubjectKeyId: keyID(key),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	// Neither can fail on this template and key.
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
}

// leaf returns a certificate for one name or address, so that no client uses its connection for another.
func (i *issuer) leaf(name string) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if err := i.load(); err != nil {
		return nil, err
	}
	if known := i.leaves[name]; known != nil && time.Until(known.Leaf.NotAfter) > leafLife/2 {
		return known, nil
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"writehold"}},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(leafLife), SubjectKeyId: keyID(i.leafKey),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	names := []string{name}
	if web.IsLoopback(name) { // a connection does not say by which of them it was dialled
		names = append(names, "localhost", "127.0.0.1", "::1")
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	ca := i.authority
	signed, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, i.leafKey.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, err
	}
	if len(i.leaves) >= maxLeaves {
		clear(i.leaves)
	}
	i.leaves[name] = &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: i.leafKey, Leaf: leaf}
	return i.leaves[name], nil
}
