package hosted

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/addons"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

const (
	// agentsGrace is how long running API servers wait for an agent. It ends, or the cluster's admin could keep them from the tunnel for good.
	agentsGrace = 5 * time.Minute
	// directGrace is how long an API server that cannot be updated keeps its way out. It outlasts a weekend, and a fleet's updates.
	directGrace = 72 * time.Hour
	// agentPoll is how often agents are looked for while none is connected, since nothing watches them.
	agentPoll = 10 * time.Second
	// agentSample is as many agents as are looked at.
	agentSample = 20
)

// ensureTunnelCA makes one whenever it is missing, since the manager gives both ends their certificates.
func ensureTunnelCA(ctx *objects.Context) (hosted.CA, error) {
	stored := &secret.Certificate{Purpose: "konnectivity", KeyEncryptionAlgorithm: bootstrapv1.EncryptionAlgorithmECDSAP256}
	name := secret.Name(ctx.Cluster.Name, stored.Purpose)
	err := secret.Certificates{stored}.LookupOrGenerateCached(ctx, ctx.Cached, ctx.Live, client.ObjectKeyFromObject(ctx.Cluster), objects.OwnedByCluster(ctx.Cluster))
	if err != nil {
		return hosted.CA{}, fmt.Errorf("the Secret %s: %w", name, err)
	}
	if err := markCA(ctx, stored.Secret); err != nil {
		return hosted.CA{}, err
	}
	ca, err := extendCA(ctx, stored)
	if err != nil {
		return ca, fmt.Errorf("the Secret %s: %w", name, err)
	}
	return ca, nil
}

// holdForAgents keeps the tunnel from running API servers until an agent runs. Otherwise a webhook that fails closed could keep out every agent's pod.
func holdForAgents(ctx *objects.Context, s etcd.State, apiServer *workload) {
	workers := ptr.Deref(ctx.Cluster.Status.Workers, clusterv1.WorkersStatus{}).Replicas
	if !apiServer.changed || hosted.HasTunnel(shapeOf(apiServer.present).template) || len(s.Pods.Ready(hosted.APIServer)) == 0 || ptr.Deref(workers, 0) == 0 {
		return
	}
	last := conditions.Get(ctx.Object, infrav1.TunnelReadyCondition)
	apiServer.held = last == nil || last.Reason == infrav1.StartingAgentsReason && ctx.Clock.Since(last.LastTransitionTime.Time) < agentsGrace
}

// mayDialDirectly ends, or a spec that is refused or does not start would keep an API server unfenced for good.
func mayDialDirectly(ctx *objects.Context, s etcd.State) bool {
	return !s.Pods.AllHaveTunnel() && ctx.Clock.Now().Before(fenceTime(ctx))
}

// fenceTime counts from when the API servers were first seen without the tunnel.
func fenceTime(ctx *objects.Context) time.Time {
	if last := conditions.Get(ctx.Object, infrav1.TunnelReadyCondition); last != nil {
		return last.LastTransitionTime.Add(directGrace)
	}
	return ctx.Clock.Now().Add(directGrace)
}

// reportTunnel sets its own condition. It leaves Ready true, since the agents are the workers' pods, of which there may be none.
func reportTunnel(ctx *objects.Context, s etcd.State, secrets *secrets, endpoint *endpoint, serving bool) (healthy error) {
	if !serving {
		setCondition(ctx.Object, infrav1.TunnelReadyCondition, outcome.Wait(infrav1.WaitingForPodsReason, "waiting for an API server"))
		return nil
	}
	agents, err := listAgents(ctx, secrets)
	whyNone := describeAgents(agents, clusterv1.APIEndpoint{Host: endpoint.address.Host, Port: endpoint.tunnelPort})
	if err != nil {
		whyNone = "in the workload cluster: " + err.Error()
	}
	waiting := judgeTunnel(s.Pods.AllHaveTunnel(), agents, whyNone, fenceTime(ctx))
	outcome.Set(ctx.Object, infrav1.TunnelReadyCondition, clusterv1.ReadyReason, waiting)
	if waiting == nil {
		return nil
	}
	return waiting.WithStatus(metav1.ConditionTrue).WithRetry(agentPoll)
}

func judgeTunnel(inUse bool, agents []corev1.Pod, whyNone string, fenced time.Time) *outcome.Outcome {
	switch {
	case inUse && slices.ContainsFunc(agents, func(pod corev1.Pod) bool { return hosted.IsReady(&pod) }):
		return nil
	case inUse:
		return outcome.Wait(infrav1.NoAgentReason, "logs, exec, webhooks and OIDC fail while no Konnectivity agent is connected: %s", whyNone)
	case slices.ContainsFunc(agents, isRunning):
		return outcome.Wait(infrav1.WaitingForPodsReason, "waiting for the API servers to be replaced by ones with the tunnel: "+
			"without it, they reach no kubelet or webhook after %s", fenced.UTC().Format(time.RFC3339))
	}
	return outcome.Wait(infrav1.StartingAgentsReason, "the API servers get the tunnel once a Konnectivity agent runs, or after %s: %s", agentsGrace, whyNone)
}

func isRunning(agent corev1.Pod) bool { return agent.Status.Phase == corev1.PodRunning }

func describeAgents(agents []corev1.Pod, server clusterv1.APIEndpoint) string {
	switch {
	case len(agents) == 0:
		return fmt.Sprintf("DaemonSet kube-system/%s has no pod: add a worker, or see its Events", hosted.KonnectivityAgent)
	case slices.ContainsFunc(agents, isRunning):
		return "check that the workers can reach " + server.String()
	}
	return fmt.Sprintf("Pod kube-system/%s %s", agents[0].Name, hosted.WhyNotReady(&agents[0]))
}

func listAgents(ctx *objects.Context, secrets *secrets) ([]corev1.Pod, error) {
	config, err := workloadConfig(ctx, secrets)
	if err != nil {
		return nil, err
	}
	api, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	agents, err := api.Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(addons.AgentLabels()), Limit: agentSample})
	if err != nil {
		return nil, err
	}
	return agents.Items, nil
}
