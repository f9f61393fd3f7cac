package pods

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

const (
	localhost = "127.0.0.1"
	// SecondIngress is each load balancer's address after localhost. It is data, for what takes no loopback address.
	// Only test/guest dials it, in a network namespace where it is local.
	SecondIngress = "192.0.2.200"
)

// address is a port of a Pod or a Service.
type address struct {
	kind, namespace, name string
	port                  int32
}

func (p *pod) address(port int32) address {
	return address{"Pod", p.object.Namespace, p.object.Name, port}
}

// port returns the one on localhost that stands for an address, always the same.
func (n *Node) port(ctx context.Context, a address) (int, error) {
	n.portsMu.Lock()
	defer n.portsMu.Unlock()
	if n.ports[a] == 0 {
		free, err := process.FreePorts(ctx, 1)
		if err != nil {
			return 0, err
		}
		n.ports[a] = free[0]
	}
	return n.ports[a], nil
}

var hostAndPort = regexp.MustCompile(`(--(?:secure|agent|admin|health|admin-server|health-server)-port=|0\.0\.0\.0:|[a-z0-9.-]+\.svc:)(\d+)`)

// toLoopback translates each listener, and each name within the cluster. A name that the cluster's DNS would not have is an error.
func (p *pod) toLoopback(ctx context.Context, text string) (string, error) {
	var failures []error
	text = hostAndPort.ReplaceAllStringFunc(text, func(match string) string {
		parts := hostAndPort.FindStringSubmatch(match)
		number, _ := strconv.ParseInt(parts[2], 10, 32) // One that is too large matches no port.
		target, err := p.resolve(ctx, parts[1], int32(number))
		port, portErr := p.node.port(ctx, target)
		failures = append(failures, err, portErr)
		if strings.HasPrefix(match, "--") {
			return fmt.Sprint(parts[1], port)
		}
		return fmt.Sprint(localhost, ":", port)
	})
	return strings.ReplaceAll(text, "0.0.0.0", localhost), errors.Join(failures...)
}

func (p *pod) resolve(ctx context.Context, host string, port int32) (address, error) {
	name, inCluster := strings.CutSuffix(host, "."+p.object.Namespace+".svc:")
	if !strings.HasSuffix(host, ".svc:") {
		return p.address(port), nil
	}
	member, serviceName, isMember := strings.Cut(name, ".")
	if !isMember {
		serviceName = name
	}
	service := &corev1.Service{}
	if err := p.get(ctx, serviceName, service); err != nil {
		return address{}, err
	}
	hasPort := slices.ContainsFunc(service.Spec.Ports, func(sp corev1.ServicePort) bool { return sp.Port == port })
	if headless := service.Spec.ClusterIP == corev1.ClusterIPNone; !inCluster || !hasPort || isMember != headless {
		return address{}, fmt.Errorf("nothing answers as %s%d", host, port)
	}
	if isMember {
		return address{"Pod", service.Namespace, member, port}, nil
	}
	return address{"Service", service.Namespace, service.Name, port}, nil
}

// exposure is one port of a Service.
type exposure struct {
	service                types.UID
	port, target, nodePort int32
}

// syncServices serves each port of each Service that selects Pods, and plays the load balancer.
func (n *Node) syncServices(ctx context.Context) error {
	var services corev1.ServiceList
	if err := n.api.List(ctx, &services); err != nil {
		return err
	}
	wanted := map[exposure]*corev1.Service{}
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			if len(service.Spec.Selector) > 0 && service.Spec.ClusterIP != corev1.ClusterIPNone {
				wanted[exposure{service.UID, port.Port, port.TargetPort.IntVal, port.NodePort}] = &service
			}
		}
	}
	for exposed, stop := range n.proxies {
		if wanted[exposed] == nil {
			stop()
			delete(n.proxies, exposed)
		}
	}
	var failures []error
	for exposed, service := range wanted {
		if n.proxies[exposed] == nil {
			failures = append(failures, n.serve(ctx, service, exposed))
		}
	}
	return errors.Join(failures...)
}

func (n *Node) serve(ctx context.Context, service *corev1.Service, exposed exposure) error {
	inside, err := n.port(ctx, address{"Service", service.Namespace, service.Name, exposed.port})
	if err != nil {
		return err
	}
	ports := []int{inside}
	switch service.Spec.Type {
	case corev1.ServiceTypeNodePort:
		ports = append(ports, int(exposed.nodePort))
	case corev1.ServiceTypeLoadBalancer:
		ports = append(ports, int(exposed.port))
		balanced := service.DeepCopy()
		balanced.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: localhost}, {IP: SecondIngress}}
		if err := n.api.Status().Patch(ctx, balanced, client.MergeFrom(service)); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancel(ctx)
	for _, port := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(localhost, ":", port))
		if err != nil {
			stop()
			return err
		}
		go process.Forward(ctx, listener, func() int { return n.backend(ctx, service, exposed.target) })
	}
	n.proxies[exposed] = stop
	return nil
}

// backend returns the port of any ready Pod of a Service, or 0.
func (n *Node) backend(ctx context.Context, service *corev1.Service, target int32) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.pods {
		if p.ready.Load() && p.object.Namespace == service.Namespace && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(p.object.Labels)) {
			port, _ := n.port(ctx, p.address(target)) // Its Pod listens there, so it has one.
			return port
		}
	}
	return 0
}
