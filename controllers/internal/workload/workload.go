// Package workload connects to a workload cluster for one piece of work, with no cache, and words why that failed.
package workload

import (
	stdcontext "context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/kubeconfigs"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// Connection is what a client is made of. It has not dialled yet.
type Connection struct {
	Config *rest.Config
	HTTP   *http.Client
}

// Open reads a Cluster's kubeconfig Secret.
func Open(ctx *context.ControllerContext, cluster client.ObjectKey) (Connection, error) {
	kubeconfig, err := secret.Get(ctx, ctx.APIReader, cluster, secret.Kubeconfig)
	if err != nil {
		return Connection{}, err
	}
	config, err := kubeconfigs.RESTConfig(kubeconfig)
	if err != nil {
		return Connection{}, err
	}
	config.UserAgent, config.QPS, config.Burst = "vesper", ctx.WorkloadQPS, ctx.WorkloadBurst
	httpClient, err := rest.HTTPClientFor(config)
	return Connection{config, httpClient}, err
}

// Close hangs up.
func (c Connection) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

// Explain words the same cause alike each time, so that it is written once.
// It leaves out what the server said: whoever writes the kubeconfig chooses the server.
func Explain(err error) string {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Sprintf("it answers %d %s", answer.ErrStatus.Code, http.StatusText(int(answer.ErrStatus.Code)))
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Sprintf("its answer is over %d MiB", tooLarge.Limit>>20)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name " + lookup.Name + " cannot be resolved"
	}
	if errors.Is(err, stdcontext.DeadlineExceeded) {
		return "it does not answer in time"
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Sprintf("%s %v: %v", failed.Op, failed.Addr, failed.Err) // Without our own port.
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "its certificate has expired, or is not valid yet" // Go's own words have the present time.
	}
	if distrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return distrusted.Error()
	}
	return "the proxy or the server ends the connection, or what answers is no API server"
}
