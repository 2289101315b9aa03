package network

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/sandbox"
)

const (
	addedPath  = "/run/writehold/ca.pem"     // the gate's certificate, and those that the person added
	BundlePath = "/run/writehold/bundle.pem" // the same, and the system's roots
	javaPath   = "/run/writehold/cacerts"    // the bundle as a Java trust store
)

// systemBundles are where Debian, Fedora, openSUSE, Arch and Alpine keep their roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// bundleVariables each replace some program's roots, so they must name the real roots too.
var bundleVariables = []string{
	"SSL_CERT_FILE", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "CONDA_SSL_VERIFY", "HEX_CACERTS_PATH",
}

// shortVariables name a file without the system's roots, which take tens of milliseconds to parse, and npm parses
// them for each connection. Node and Deno have roots built in. Git and npm meet no certificate but the gate's.
var shortVariables = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT", "GIT_SSL_CAINFO", "npm_config_cafile"}

func trustVariables(env []string) (variables []string) {
	for _, name := range bundleVariables {
		variables = append(variables, name+"="+BundlePath)
	}
	for _, name := range shortVariables {
		variables = append(variables, name+"="+addedPath)
	}
	java := lookup(env, "JAVA_TOOL_OPTIONS") + " -Djavax.net.ssl.trustStore=" + javaPath
	return append(variables, "JAVA_TOOL_OPTIONS="+strings.TrimSpace(java))
}

// trustFiles also puts the bundle at the system's own path, for programs that are started without the variables.
func (p Plan) trustFiles() []sandbox.Mount {
	var system []string
	for _, path := range systemBundles {
		if real, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(system, real) {
			system = append(system, real)
		}
	}
	var all certificates
	all.add(p.CA)
	all.addFiles(p.filesNamedBy(shortVariables))
	added := slices.Clone(all.text.Bytes())
	all.addFiles(slices.Concat(system, p.filesNamedBy(bundleVariables)))
	bundle := all.text.Bytes()

	files := []sandbox.Mount{file(addedPath, added), file(BundlePath, bundle), file(javaPath, javaStore(all.list))}
	for _, path := range system {
		files = append(files, optional(file(path, bundle)))
	}
	return files
}

// filesNamedBy finds a company's own roots, which an unopened site's certificate may need.
func (p Plan) filesNamedBy(variables []string) (paths []string) {
	for _, name := range variables {
		if path := cmp.Or(lookup(p.Environ, name), lookup(p.Environ, strings.ToUpper(name))); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// certificates gathers certificates, once each. Nothing else is taken from a file, which may also hold a key.
type certificates struct {
	list [][]byte        // as DER
	text bytes.Buffer    // as PEM
	seen map[string]bool // certificates, and paths
}

func (c *certificates) addFiles(paths []string) {
	for _, path := range paths {
		if c.isNew(path) {
			c.add(readSmall(path))
		}
	}
}

func (c *certificates) add(text []byte) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	c.text.Grow(len(text))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && c.isNew(string(block.Bytes)) {
			c.list = append(c.list, block.Bytes)
			pem.Encode(&c.text, &pem.Block{Type: block.Type, Bytes: block.Bytes})
		}
	}
}

func (c *certificates) isNew(key string) bool {
	if c.seen[key] {
		return false
	}
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	c.seen[key] = true
	return true
}

// javaStore writes a JKS file, which every Java reads, and reads without a password.
func javaStore(certificates [][]byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	// The checksum begins with the usual password, "changeit", in UTF-16, and a phrase that the format fixes.
	const salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"
	store := append(make([]byte, 0, 1536*len(certificates)), salt...)
	number := func(n uint32) { store = binary.BigEndian.AppendUint32(store, n) }
	text := func(s string) { store = append(binary.BigEndian.AppendUint16(store, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(uint32(len(certificates)))
	for i, der := range certificates {
		number(trustedCertificate)
		text("root" + strconv.Itoa(i))
		store = binary.BigEndian.AppendUint64(store, 0) // its date
		text("X.509")
		number(uint32(len(der)))
		store = append(store, der...)
	}
	sum := sha1.Sum(store)
	return append(store[len(salt):], sum[:]...)
}
