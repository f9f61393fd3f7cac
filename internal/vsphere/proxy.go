package vsphere

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// useProxy sends all that goes to a vCenter through the proxy that HTTPS_PROXY and NO_PROXY give for it, if any.
// The tunnel carries vCenter's own TLS, so its certificate is checked as ever.
func useProxy(transport *http.Transport, server *url.URL) error {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: server})
	if proxy == nil {
		return err
	}
	transport.Proxy = http.ProxyURL(proxy)
	if proxy.Scheme == "https" {
		// Otherwise the proxy's certificate would be held to vCenter's thumbprint, not the system's roots.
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
