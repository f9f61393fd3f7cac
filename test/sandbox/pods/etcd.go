package pods

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
)

const etcdClientPort = 2379

// exposeEtcd gives a member's Pod a loopback address of its own, with etcd's client port, as a cluster would.
// Peer URLs pass through etcd's API too, so they are translated there as they are in its arguments.
func (p *pod) exposeEtcd(ctx context.Context) error {
	if p.ip != "" || !slices.Equal(p.object.Spec.Containers[0].Command, []string{"etcd"}) {
		return nil
	}
	port, portErr := p.node.port(ctx, p.address(etcdClientPort))
	config, configErr := p.memberTLS(ctx)
	if err := errors.Join(portErr, configErr); err != nil {
		return err
	}
	ip := fmt.Sprintf("127.1.%d.%d", port>>8, port&0xff) // No other sandbox has that port, and so none has this address.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(ip, ":", etcdClientPort))
	if err != nil {
		return err
	}
	silent, transport := log.New(io.Discard, "", 0), &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true}
	proxy := &httputil.ReverseProxy{Transport: transport, ErrorLog: silent, ModifyResponse: p.showNames, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "https", Host: fmt.Sprint(localhost, ":", port)})
		p.hideNames(r.Out)
	}}
	server := &http.Server{Handler: proxy, TLSConfig: config, ErrorLog: silent, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	context.AfterFunc(ctx, func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	})
	p.ip = ip
	return nil
}

// memberTLS serves with the member's certificate, and takes the clients that it would.
func (p *pod) memberTLS(ctx context.Context) (*tls.Config, error) {
	volumes := p.object.Spec.Volumes
	files, err := p.secretFiles(ctx, volumes[slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == "pki" })].Secret.SecretName)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(files["member.crt"], files["member.key"])
	ca := x509.NewCertPool()
	ca.AppendCertsFromPEM(files["ca.crt"])
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: ca, ClientCAs: ca, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12}, err
}

// hideNames translates a new member's URL. One that does not resolve is left out, which etcd refuses.
func (p *pod) hideNames(request *http.Request) {
	if request.URL.Path != "/etcdserverpb.Cluster/MemberAdd" {
		return
	}
	add := &etcdserverpb.MemberAddRequest{}
	request.Body = rewrite(request.Body, add, func() {
		names := add.PeerURLs
		add.PeerURLs = nil
		for _, name := range names {
			if translated, err := p.toLoopback(request.Context(), name); err == nil {
				add.PeerURLs = append(add.PeerURLs, translated)
			}
		}
	})
}

func (p *pod) showNames(response *http.Response) error {
	if response.Request.URL.Path != "/etcdserverpb.Cluster/MemberList" {
		return nil
	}
	list := &etcdserverpb.MemberListResponse{}
	response.Body = rewrite(response.Body, list, func() {
		for _, member := range list.Members {
			member.PeerURLs[0] = p.nameOf(member.PeerURLs[0])
		}
	})
	return nil
}

// nameOf undoes toLoopback for the URL of another Pod of the StatefulSet.
func (p *pod) nameOf(loopback string) string {
	p.node.portsMu.Lock()
	defer p.node.portsMu.Unlock()
	for a, port := range p.node.ports {
		if loopback == fmt.Sprint("https://", localhost, ":", port) {
			return fmt.Sprintf("https://%s.%s.%s.svc:%d", a.name, p.object.Spec.Subdomain, a.namespace, a.port)
		}
	}
	return loopback
}

type message interface {
	Marshal() ([]byte, error)
	Unmarshal(data []byte) error
}

// rewrite changes the message in a gRPC body. A body without one, such as an error's, passes as it is.
func rewrite(body io.ReadCloser, into message, change func()) io.ReadCloser {
	defer func() { _ = body.Close() }()
	const header = 5
	frame, err := io.ReadAll(body)
	if err == nil && len(frame) > header && into.Unmarshal(frame[header:]) == nil {
		change()
		changed, _ := into.Marshal()                                                               // It has just been read.
		frame = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(changed))), changed...) //nolint:gosec // It is a few names.
	}
	return io.NopCloser(bytes.NewReader(frame))
}
