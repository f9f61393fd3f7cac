package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

type hostedSpec = infrav1.VSphereHostedControlPlaneSpec

func draftHosted() *infrav1.VSphereHostedControlPlane {
	plane := &infrav1.VSphereHostedControlPlane{ObjectMeta: unwatched(), Spec: hostedSpec{Version: "v1.35.4"}}
	plane.Spec.ControlPlaneEndpoint = infrav1.HostedEndpoint{Host: "api.example", Port: 6443}
	plane.Spec.Etcd.Snapshots = &infrav1.EtcdSnapshots{}
	return plane
}

var _ = Describe("A hosted control plane", Label("hosted"), func() {
	It("has defaults", func() {
		plane := draftHosted()
		plane.Spec.Etcd.Snapshots = nil
		create(plane)
		Expect(plane.Spec).To(And(
			HaveField("Replicas", HaveValue(BeEquivalentTo(2))), HaveField("Service.Type", corev1.ServiceTypeLoadBalancer),
			HaveField("Etcd.Members", BeEquivalentTo(3)), HaveField("Etcd.Storage.Size.String()", "8Gi"), HaveField("Etcd.Snapshots.Keep", BeEquivalentTo(3))))
	})

	DescribeTable("is refused, and so is its template, naming the field", func(change func(*infrav1.HostedSettings), words ...string) {
		plane := draftHosted()
		change(&plane.Spec.HostedSettings)
		template := &infrav1.VSphereHostedControlPlaneTemplate{ObjectMeta: unwatched()}
		template.Spec.Template.Spec = plane.Spec.HostedSettings
		Expect(box.Client.Create(ctx, plane)).To(beRefused(words...))
		Expect(box.Client.Create(ctx, template)).To(beRefused(words...))
	},
		Entry("two members", func(s *infrav1.HostedSettings) { s.Etcd.Members = 2 }, "etcd.members"),
		Entry("a URL as the host", func(s *infrav1.HostedSettings) { s.ControlPlaneEndpoint.Host = "https://api.example" }, "controlPlaneEndpoint.host", "without scheme"),
		Entry("a size without a unit", func(s *infrav1.HostedSettings) { s.Etcd.Storage.Size = new(resource.MustParse("8")) }, "etcd.storage.size", "8Gi"),
		Entry("a short schedule", func(s *infrav1.HostedSettings) { s.Etcd.Snapshots.Schedule = "0 3 *" }, "etcd.snapshots.schedule", "cron"),
		Entry("a time zone", func(s *infrav1.HostedSettings) { s.Etcd.DefragmentationSchedule = "TZ=CET 0 3 * * *" }, "etcd.defragmentationSchedule", "UTC"),
		Entry("another data folder", func(s *infrav1.HostedSettings) {
			s.Etcd.ExtraArgs = []infrav1.HostedArg{{Name: "--data_dir", Value: "/"}}
		}, "etcd.extraArgs[0]", "data"),
		Entry("a new etcd at each start", func(s *infrav1.HostedSettings) {
			s.Etcd.ExtraArgs = []infrav1.HostedArg{{Name: "initial-cluster-state", Value: "new"}}
		}, "etcd.extraArgs[0]", "data"),
		Entry("a restore with no snapshots", func(s *infrav1.HostedSettings) {
			s.Etcd.Snapshots.Disabled, s.Etcd.Restore = new(true), infrav1.EtcdRestore{ID: "a", Snapshot: "a.db"}
		}, "etcd.restore", "etcd.snapshots"),
		Entry("a bucket in the endpoint", func(s *infrav1.HostedSettings) {
			s.Etcd.Snapshots.S3 = &infrav1.SnapshotS3{Endpoint: "s3.example/backups", Bucket: "backups", SecretName: "s3"}
		}, "s3.endpoint", "without the bucket"),
		Entry("a folder in the bucket", func(s *infrav1.HostedSettings) {
			s.Etcd.Snapshots.S3 = &infrav1.SnapshotS3{Endpoint: "s3.example", Bucket: "backups/prod", SecretName: "s3"}
		}, "s3.bucket", "prefix"),
		Entry("an S3 server that the operator has not allowed", func(s *infrav1.HostedSettings) {
			s.Etcd.Snapshots.S3 = &infrav1.SnapshotS3{Endpoint: "s3.example", Bucket: "backups", SecretName: "s3"}
		}, "s3.endpoint", "--allowed-s3-endpoints"),
		Entry("a name that might be another's", func(s *infrav1.HostedSettings) {
			s.Service.Annotations = map[string]string{"external-dns.alpha.kubernetes.io/hostname": "vcenter.example"}
		}, "service.annotations", "--allowed-service-annotations"),
		Entry("a rotation of keys that are not in use", func(s *infrav1.HostedSettings) {
			s.Encryption.Rotation, s.APIServer.ExtraArgs = "a", []infrav1.HostedArg{{Name: "encryption-provider-config", Value: "/etc/extra/a/b"}}
		}, "encryption.rotation", "extraArgs"),
		Entry("a path as the snapshot", func(s *infrav1.HostedSettings) { s.Etcd.Restore = infrav1.EtcdRestore{ID: "a", Snapshot: "../a.db"} }, "etcd.restore.snapshot"),
		Entry("an image as the registry", func(s *infrav1.HostedSettings) { s.ImageRepository = "mirror.example/etcd:3" }, "imageRepository", "registry"),
		Entry("a registry that the operator has not allowed", func(s *infrav1.HostedSettings) { s.ImageRepository = "https://Other.example/k8s/" },
			"imageRepository", "other.example/k8s is not allowed", "--allowed-image-repositories"),
		Entry("a way around the tunnel", func(s *infrav1.HostedSettings) {
			s.APIServer.ExtraArgs = []infrav1.HostedArg{{Name: "v", Value: "2"}, {Name: "--egress_selector_config_file"}}
		}, "apiServer.extraArgs[1]", "--egress-selector-config-file", "--allowed-hosted-args"),
		Entry("one port for the endpoint and the tunnel", func(s *infrav1.HostedSettings) { s.Service.TunnelPort = 6443 }, "service.tunnelPort", "differ"),
		Entry("a plain issuer", func(s *infrav1.HostedSettings) {
			s.APIServer.OIDC = &infrav1.HostedOIDC{IssuerURL: "http://a.example", ClientID: "a"}
		}, "oidc.issuerURL", "https"),
		Entry("a bundle that is no PEM", func(s *infrav1.HostedSettings) {
			s.APIServer.OIDC = &infrav1.HostedOIDC{IssuerURL: "https://a.example", ClientID: "a", CABundle: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"}
		}, "oidc.caBundle"),
		Entry("a request above its limit", func(s *infrav1.HostedSettings) {
			s.Scheduler.Resources = infrav1.HostedResources{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}, Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
			}
		}, "scheduler.resources.requests[cpu]", "limit"),
	)

	It("may have a restore and a claim for its snapshots, which its template may not", func() {
		plane := draftHosted()
		plane.Spec.Etcd.Restore, plane.Spec.Etcd.Snapshots.ClaimName = infrav1.EtcdRestore{ID: "a", Snapshot: "a.db"}, "mine"
		template := &infrav1.VSphereHostedControlPlaneTemplate{ObjectMeta: unwatched()}
		template.Spec.Template.Spec = plane.Spec.HostedSettings
		Expect(box.Client.Create(ctx, template)).To(beRefused("spec.template.spec.etcd.restore", "spec.template.spec.etcd.snapshots.claimName"))
		create(plane)
	})

	It("is refused a node port without a host", func() {
		plane := draftHosted()
		plane.Spec.Service.Type, plane.Spec.ControlPlaneEndpoint = corev1.ServiceTypeNodePort, infrav1.HostedEndpoint{}
		Expect(box.Client.Create(ctx, plane)).To(beRefused("controlPlaneEndpoint.host", "NodePort"))
	})

	DescribeTable("is refused a change", func(change func(*hostedSpec), words ...string) {
		plane := draftHosted()
		Expect(box.Client.Create(ctx, plane)).To(Succeed())
		change(&plane.Spec)
		Expect(box.Client.Update(ctx, plane)).To(beRefused(words...))
	},
		Entry("back", func(s *hostedSpec) { s.Version = "v1.35.3" }, "spec.version", "downgraded"),
		Entry("over a minor version", func(s *hostedSpec) { s.Version = "v1.37.0" }, "spec.version", "v1.36 first"),
		Entry("to half a version", func(s *hostedSpec) { s.Version = "v1.36" }, "spec.version", "full"),
		Entry("of host", func(s *hostedSpec) { s.ControlPlaneEndpoint.Host = "other.example" }, "controlPlaneEndpoint.host", "kubelet"),
		Entry("of port", func(s *hostedSpec) { s.ControlPlaneEndpoint.Port = 443 }, "controlPlaneEndpoint.port", "kubelet"),
		Entry("of Service", func(s *hostedSpec) { s.Service.Type = corev1.ServiceTypeNodePort }, "service.type"),
		Entry("to a smaller volume", func(s *hostedSpec) { s.Etcd.Storage.Size = new(resource.MustParse("1Gi")) }, "etcd.storage.size", "shrink"),
		Entry("of storage class", func(s *hostedSpec) { s.Etcd.Snapshots.Storage.StorageClassName = "slow" }, "etcd.snapshots.storage.storageClassName"),
	)

	It("can change its members, except during a restore", func() {
		plane := draftHosted()
		Expect(box.Client.Create(ctx, plane)).To(Succeed())
		resize := func(members int32) error {
			plane.Spec.Etcd.Members = members
			return box.Client.Update(ctx, plane)
		}
		Expect(resize(5)).To(Succeed())
		plane.Spec.Etcd.Restore = infrav1.EtcdRestore{ID: "a", Snapshot: "a.db"}
		Expect(resize(3)).To(Succeed())
		Expect(resize(1)).To(beRefused("spec.etcd.members", "until the restore a is done"))
		plane.Status.Restored = "a"
		Expect(box.Client.Status().Update(ctx, plane)).To(Succeed())
		Expect(resize(1)).To(Succeed())
	})

	It("can become a NodePort while no load balancer has given it an address", func() {
		plane := draftHosted()
		plane.Spec.ControlPlaneEndpoint.Host = ""
		Expect(box.Client.Create(ctx, plane)).To(Succeed())
		plane.Spec.Service.Type, plane.Spec.ControlPlaneEndpoint = corev1.ServiceTypeNodePort, infrav1.HostedEndpoint{Host: "nodes.example", Port: 30443}
		Expect(box.Client.Update(ctx, plane)).To(Succeed())
	})

	It("can have its first version corrected while no API server has been ready", func() {
		plane := draftHosted()
		plane.Spec.Version = "v1.63.3"
		Expect(box.Client.Create(ctx, plane)).To(Succeed())
		plane.Status.ReadyReplicas = new(int32(0))
		Expect(box.Client.Status().Update(ctx, plane)).To(Succeed())
		plane.Spec.Version = "v1.36.3"
		Expect(box.Client.Update(ctx, plane)).To(Succeed())
	})

	It("cannot skip a version in two edits, and can take back one that has never run", func() {
		plane := draftHosted()
		Expect(box.Client.Create(ctx, plane)).To(Succeed())
		plane.Status.Versions = []clusterv1.StatusVersion{{Version: "v1.35.4", Replicas: 2}}
		Expect(box.Client.Status().Update(ctx, plane)).To(Succeed())
		moveTo := func(version string) error {
			plane.Spec.Version = version
			return box.Client.Update(ctx, plane)
		}
		Expect(moveTo("v1.36.30")).To(Succeed())
		Expect(moveTo("v1.37.0")).To(beRefused("v1.36 first"))
		Expect(moveTo("v1.36.3")).To(Succeed())
	})
})
