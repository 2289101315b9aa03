package tracing

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/lib/web"
)

// flushTimeout is how long the last spans may delay the end of the process.
const flushTimeout = 3 * time.Second

// A Tracer exports spans. A nil Tracer makes none, and changes no request.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	metaKey  string
}

// Options are what a Tracer needs besides the environment.
type Options struct {
	Version string
	MetaKey string // the member of a result's _meta that describes its call
	Warn    func(string)
}

// FromEnvironment returns the Tracer that the OTEL_ variables ask for, or nil.
// Its errors quote no variable, since an address or a header may hold a credential.
func FromEnvironment(options Options) (*Tracer, error) {
	wanted := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_EXPORTER")))
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), wanted == "none", wanted == "" && setting("ENDPOINT") == "":
		return nil, nil
	case wanted != "" && wanted != "otlp":
		return nil, errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	case !strings.EqualFold(cmp.Or(setting("PROTOCOL"), "http/protobuf"), "http/protobuf"):
		return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, which collectors take on port 4318")
	}
	e, err := newExporter(options.Warn)
	if err != nil {
		return nil, err
	}
	about, err := resource.New(context.Background(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "writehold"), attribute.String("service.version", options.Version)), resource.WithFromEnv())
	if err != nil {
		return nil, errors.New("OTEL_RESOURCE_ATTRIBUTES must be a list of NAME=VALUE")
	}
	// The SDK would print past the log.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { options.Warn("tracing: " + err.Error()) }))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(e), sdk.WithResource(about), sdk.WithoutPanicRecording())
	return &Tracer{provider, provider.Tracer(scopeName), options.MetaKey}, nil
}

// Close sends the spans that are left.
func (t *Tracer) Close() {
	if t != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = t.provider.Shutdown(ctx) // the exporter reports its own failures
	}
}

// setting prefers the variable for traces to the one for all signals.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

func newExporter(warn func(string)) (*exporter, error) {
	target, err := url.Parse(cmp.Or(setting("ENDPOINT"), "http://localhost:4318"))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")
	}
	if os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		target = target.JoinPath("v1/traces")
	}
	header := http.Header{}
	for pair := range strings.FieldsFuncSeq(setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, value, paired := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err = url.PathUnescape(strings.TrimSpace(value))
		if err != nil || !paired || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS must be a list of NAME=VALUE, with values percent-encoded")
		}
		header.Set(name, value)
	}
	header.Set("Content-Type", "application/x-protobuf")
	timeout, err := strconv.ParseUint(cmp.Or(setting("TIMEOUT"), "10000"), 10, 31)
	if err != nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds")
	}
	secure, err := tlsSettings()
	return &exporter{url: target.String(), header: header, warn: warn, client: &http.Client{
		Timeout:       time.Duration(timeout) * time.Millisecond,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, IdleConnTimeout: time.Minute},
		CheckRedirect: web.NoRedirect, // the headers are for this address alone
	}}, err
}

func tlsSettings() (*tls.Config, error) {
	secure := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		secure.RootCAs = x509.NewCertPool()
		if web.AddAuthorities(secure.RootCAs, path) != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_CERTIFICATE must name a readable file of PEM certificates")
		}
	}
	if path := setting("CLIENT_CERTIFICATE"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, setting("CLIENT_KEY"))
		if err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY must name a PEM certificate and its key")
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}
