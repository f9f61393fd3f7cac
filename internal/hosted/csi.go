package hosted

import (
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/cloudconfig"
)

const (
	// CSIController is vSphere CSI's controller, which runs here so that no worker has its account.
	CSIController Component = "csi-controller"
	// CSISettings is the Secret with that account, which the add-ons' controller writes.
	CSISettings Component = "csi-settings"

	csiNamespace = "vmware-system-csi"
	// csiUser has the roles that CSI's manifests give to its controller's ServiceAccount.
	csiUser       = "system:serviceaccount:" + csiNamespace + ":vsphere-csi-controller"
	csiTag        = "v3.7.4"
	csiSocketDir  = "/csi"
	csiAddress    = "--csi-address=" + csiSocketDir + "/csi.sock"
	csiHealthPort = 9808
)

// CSIBundle has the controller's kubeconfig.
func CSIBundle(p Plane, cluster CA) (Bundle, error) {
	kubeconfig, err := ownKubeconfig(p)
	return p.bundle(CSIController, map[string][]byte{kubeconfigFile: kubeconfig, "ca.crt": cluster.PEM.Cert}, leaf{"client", csiUser, cluster, nil}), err
}

// CSIPolicy lets the controller reach its vCenters, at any address, since a policy cannot name a host.
func CSIPolicy(p Plane, vcenterPorts []int32) *networkingv1.NetworkPolicy {
	policy := p.policy(CSIController)
	for _, number := range vcenterPorts {
		policy.Spec.Egress = append(policy.Spec.Egress, networkingv1.NetworkPolicyEgressRule{Ports: ports(corev1.ProtocolTCP, number)})
	}
	return policy
}

// CSIDeployment has the containers that the other flavours run in the workload cluster. One pod leads, so a second is all that is of use.
func CSIDeployment(p Plane) *appsv1.Deployment {
	pod := p.server(CSIController, p.csiDriver(), nil, infrav1.HostedComponent{})
	pod.Spec.Containers[0].Args = csiFeatureStates()
	mount(&pod, "socket", csiSocketDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	withoutAccount := slices.Clone(pod.Spec.Containers[0].VolumeMounts)
	mount(&pod, "settings", cloudconfig.MountPath, secretVolume(p.Name(CSISettings)))
	mount(&pod, "tmp", "/tmp", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})

	driver := pod.Spec.Containers[0]
	add := func(container corev1.Container, mounts []corev1.VolumeMount) {
		container.VolumeMounts, container.SecurityContext, container.TerminationMessagePolicy = mounts, driver.SecurityContext, driver.TerminationMessagePolicy
		container.Resources = requests("5m", "32Mi")
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	add(p.csiSyncer(), driver.VolumeMounts)
	for _, sidecar := range p.csiSidecars() {
		add(sidecar, withoutAccount)
	}
	return &appsv1.Deployment{ObjectMeta: p.meta(CSIController), Spec: appsv1.DeploymentSpec{
		Replicas: new(min(ptr.Deref(p.Spec.Replicas, 1), 2)), Selector: p.selector(CSIController), Template: pod, RevisionHistoryLimit: new(int32(2)),
		// An old pod does not wait for a new one, since its password may no longer work.
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.FromInt32(1)), MaxSurge: new(intstr.FromInt32(0)),
		}},
	}}
}

func csiFeatureStates() []string {
	return []string{"--fss-name=internal-feature-states.csi.vsphere.vmware.com", "--fss-namespace=" + csiNamespace}
}

func csiEnvironment(own ...corev1.EnvVar) []corev1.EnvVar {
	return append([]corev1.EnvVar{
		{Name: "KUBECONFIG", Value: pki(kubeconfigFile)},
		{Name: "CSI_NAMESPACE", Value: csiNamespace},
		{Name: "VSPHERE_CSI_CONFIG", Value: path.Join(cloudconfig.MountPath, cloudconfig.CSIFile)},
		{Name: "INCLUSTER_CLIENT_QPS", Value: "100"},
		{Name: "INCLUSTER_CLIENT_BURST", Value: "100"},
		{Name: "LOGGER_LEVEL", Value: "PRODUCTION"},
	}, own...)
}

// csiLeader has its Lease in the workload cluster, in a namespace that is not its pod's.
func csiLeader(lease, renew, retry string) []string {
	return []string{
		"--leader-election", "--leader-election-namespace=" + csiNamespace,
		"--leader-election-lease-duration=" + lease, "--leader-election-renew-deadline=" + renew, "--leader-election-retry-period=" + retry,
	}
}

func (p Plane) csiDriver() corev1.Container {
	return corev1.Container{
		Image: p.Image("csi-vsphere/driver", csiTag), Resources: requests("10m", "64Mi"),
		Env: csiEnvironment(
			corev1.EnvVar{Name: "CSI_ENDPOINT", Value: "unix://" + csiSocketDir + "/csi.sock"},
			corev1.EnvVar{Name: "X_CSI_MODE", Value: "controller"},
			corev1.EnvVar{Name: "X_CSI_SPEC_DISABLE_LEN_CHECK", Value: "true"},
			corev1.EnvVar{Name: "X_CSI_SERIAL_VOL_ACCESS_TIMEOUT", Value: "3m"}),
		LivenessProbe: &corev1.Probe{
			ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(csiHealthPort)}},
			InitialDelaySeconds: 30, PeriodSeconds: 180, TimeoutSeconds: 10,
		},
	}
}

func (p Plane) csiSyncer() corev1.Container {
	return corev1.Container{
		Name: "vsphere-syncer", Image: p.Image("csi-vsphere/syncer", csiTag), Args: slices.Concat(csiFeatureStates(), csiLeader("30s", "20s", "10s")),
		Env: csiEnvironment(corev1.EnvVar{Name: "FULL_SYNC_INTERVAL_MINUTES", Value: "30"}),
	}
}

// csiSidecars have long leases, so that a pause of the API server aborts no vCenter task.
func (p Plane) csiSidecars() []corev1.Container {
	sidecar := func(name, tag string, own ...string) corev1.Container {
		common := []string{csiAddress, "--timeout=300s", "--kubeconfig=" + pki(kubeconfigFile)}
		return corev1.Container{Name: name, Image: p.Image("sig-storage/"+name, tag), Args: slices.Concat(common, csiLeader("120s", "60s", "30s"), own)}
	}
	provisioner := sidecar("csi-provisioner", "v4.0.1", "--default-fstype=ext4", "--feature-gates=Topology=$(CSI_TOPOLOGY)", "--strict-topology=$(CSI_TOPOLOGY)")
	provisioner.Env = []corev1.EnvVar{{Name: "CSI_TOPOLOGY", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: p.Name(CSISettings)}, Key: cloudconfig.CSITopologyKey,
	}}}}
	return []corev1.Container{
		sidecar("csi-attacher", "v4.9.0"),
		provisioner,
		sidecar("csi-resizer", "v1.12.0", "--handle-volume-inuse-error=false"),
		sidecar("csi-snapshotter", "v8.2.0", "--extra-create-metadata"),
		{Name: "liveness-probe", Image: p.Image("sig-storage/livenessprobe", "v2.15.0"), Args: []string{csiAddress}},
	}
}
