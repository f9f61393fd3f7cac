package hosted

import (
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/addons"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/kubeconfigs"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

const (
	// addonsRefresh is under the default --sync-period, so that each resync repairs drift in the workload cluster.
	addonsRefresh   = 5 * time.Minute
	workloadTimeout = 10 * time.Second
)

// syncAddons gives the workload cluster what its workers need, which makes the control plane initialized.
func syncAddons(ctx *objects.Context, plane hosted.Plane, secrets *secrets, endpoint *endpoint, serving bool) error {
	status, last := &ctx.Object.Status, ctx.Applied
	if !serving || len(status.Versions) == 0 {
		last.AddonInputs = ""
		return outcome.Wait(infrav1.WaitingForPodsReason, "waiting for an API server")
	}
	cluster := addons.Cluster{
		Plane: plane, Version: status.Versions[0].Version, CA: secrets.clusterCA.Data[secret.TLSCrtDataName], Addresses: endpoint.ingress,
		TunnelPort: endpoint.tunnelPort, AgentFiles: secrets.byName[plane.AgentSecretName()].Data,
	}
	inputs := fmt.Sprint(ctx.Object.Generation, ctx.Cluster.Generation, cluster.Data, cluster.Version, cluster.Addresses, hosted.Digest(cluster.CA),
		cluster.TunnelPort, hosted.DigestOf(cluster.AgentFiles))
	if inputs != last.AddonInputs || ctx.Clock.Since(last.AddonTime) > addonsRefresh {
		if err := applyAddons(ctx, cluster, secrets); err != nil {
			return fmt.Errorf("in the workload cluster: %w", err)
		}
		last.AddonInputs, last.AddonTime = inputs, ctx.Clock.Now()
	}
	status.Initialization.ControlPlaneInitialized = new(true)
	return nil
}

// workloadConfig goes through the endpoint, as Cluster API will.
func workloadConfig(ctx *objects.Context, secrets *secrets) (*rest.Config, error) {
	config, err := kubeconfigs.RESTConfig(secrets.byName[secret.Name(ctx.Cluster.Name, secret.Kubeconfig)])
	if err != nil {
		return nil, err
	}
	config.Timeout, config.UserAgent, config.QPS = workloadTimeout, "vesper", -1
	return config, nil
}

func applyAddons(ctx *objects.Context, cluster addons.Cluster, secrets *secrets) (err error) {
	if len(cluster.Addresses) == 0 {
		cluster.Addresses, err = net.DefaultResolver.LookupNetIP(ctx, "ip", cluster.Spec.ControlPlaneEndpoint.Host)
		if err != nil {
			return err
		}
	}
	all, err := cluster.Objects()
	if err != nil {
		return err
	}
	config, err := workloadConfig(ctx, secrets)
	if err != nil {
		return err
	}
	api, err := client.New(config, client.Options{Scheme: ctx.Live.Scheme()})
	for i := 0; err == nil && i < len(all); i++ {
		err = objects.ServerSideApply(ctx, api, all[i])
	}
	return err
}
