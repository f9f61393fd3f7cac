package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/soap"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/metrics"
)

const (
	// callTimeout bounds every request, so it must exceed the watcher's longest wait.
	callTimeout = 45 * time.Second
	// CleanupTimeout bounds the calls that tidy up on a vCenter that may not answer.
	CleanupTimeout = 3 * time.Second
	// MaxConnections is also the most requests that one session has open at once.
	MaxConnections = 24
)

// NewSOAP returns a client that has not dialled yet. verify takes the place of Go's check of the certificate.
func NewSOAP(u *url.URL, verify func(tls.ConnectionState) error) (*soap.Client, error) {
	soapClient := soap.NewClient(u, false)
	soapClient.UserAgent = "vesper"
	transport := soapClient.DefaultTransport()
	transport.DialTLSContext = nil // govmomi's dialler ignores deadlines, and shakes hands twice for a thumbprint.
	transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = MaxConnections, MaxConnections
	transport.TLSClientConfig = &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it, since Go's own check knows no thumbprints.
		VerifyConnection:   verify,
	}
	Limit(soapClient)
	return soapClient, useProxy(transport, u)
}

// Limit bounds and meters a client's requests, and keeps it from taking a password along a redirect.
func Limit(soapClient *soap.Client) {
	u := soapClient.URL()
	api, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/") // sdk, rest or pbm
	soapClient.Timeout = callTimeout
	soapClient.Transport = &meter{next: wholeMessages{soapClient.DefaultTransport()}, server: u.Host, api: api}
	soapClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
}

// useProxy sends all that goes to a vCenter through the proxy that HTTPS_PROXY and NO_PROXY give for it, if any.
// The tunnel carries vCenter's own TLS, so its certificate is checked as ever.
func useProxy(transport *http.Transport, server *url.URL) error {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: server})
	if proxy == nil {
		return err
	}
	transport.Proxy = http.ProxyURL(proxy)
	if proxy.Scheme == "https" {
		// Otherwise the proxy's certificate would be held to vCenter's thumbprint, not the system's CAs.
		transport.DialTLSContext = (&tls.Dialer{Config: &tls.Config{MinVersion: tls.VersionTLS12}, NetDialer: &net.Dialer{Timeout: callTimeout}}).DialContext
	}
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the proxy %s, from HTTPS_PROXY, answered %s", proxy.Host, response.Status)
		}
		return nil
	}
	return nil
}

// meter counts and times the requests of one client.
type meter struct {
	next        http.RoundTripper
	server, api string
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	start, code := time.Now(), "none"
	response, err := m.next.RoundTrip(request)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	if ctx := request.Context(); !errors.Is(ctx.Err(), context.Canceled) { // Hanging up is our doing.
		metrics.Requests.WithLabelValues(m.server, m.api, code).Inc()
		if ctx.Value(meantToWait{}) == nil {
			metrics.RequestSeconds.WithLabelValues(m.server, m.api).Observe(time.Since(start).Seconds())
		}
	}
	return response, err
}

type meantToWait struct{}

// Untimed marks a call whose duration says nothing of vCenter's speed.
func Untimed(ctx context.Context) context.Context { return context.WithValue(ctx, meantToWait{}, true) }
