package webhooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// maxOIDCBundle leaves room among a pod's annotations, which is where it goes.
const maxOIDCBundle = 64 << 10

// hostedPlanes checks VSphereHostedControlPlanes.
type hostedPlanes struct {
	enabled bool
	live    client.Reader
}

// validate warns of a control plane that nothing will act on, since it would get no condition to say so.
func (h hostedPlanes) validate(ctx context.Context, before, after *infrav1.VSphereHostedControlPlane) (warnings admission.Warnings, err error) {
	if err := access.CheckHostedRole(ctx, h.live, after.Namespace); err != nil {
		warnings = admission.Warnings{err.Error()}
		if !h.enabled {
			warnings = append(warnings, "the manager's feature gate HostedControlPlane is off, so it takes up to a minute to notice the role")
		}
	}
	// One that was stored under an earlier rule must still get its metadata, and lose its finalizer.
	if before != nil && equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return warnings, nil
	}
	if err := Check(after); err != nil || before == nil {
		return warnings, err
	}
	etcd := specPath.Child("etcd")
	err = cmp.Or(checkVersionChange(before, after), checkMembersChange(before, after), checkVolumeChange(etcd.Child("storage"), before.Spec.Etcd.Storage, after.Spec.Etcd.Storage))
	if was, is := before.Spec.Etcd.Snapshots, after.Spec.Etcd.Snapshots; was != nil && is != nil {
		err = cmp.Or(err, checkVolumeChange(etcd.Child("snapshots", "storage"), was.Storage, is.Storage))
	}
	return warnings, err
}

// checkVersionChange goes by what has run, so that two quick edits skip no version, and a mistyped one can be taken back.
// Where no status says what has run, it goes by the spec.
func checkVersionChange(before, after *infrav1.VSphereHostedControlPlane) error {
	if hosted.Version(after.Spec.Version) == hosted.Version(before.Spec.Version) {
		return nil
	}
	ran := before.Status.Versions
	if len(ran) == 0 && before.Status.ReadyReplicas == nil {
		ran = []clusterv1.StatusVersion{{Version: before.Spec.Version}}
	}
	for _, from := range ran {
		if err := hosted.CheckUpgrade(from.Version, after.Spec.Version); err != nil {
			return field.Forbidden(specPath.Child("version"), err.Error())
		}
	}
	return nil
}

// checkMembersChange refuses one during a restore, whose Jobs write the list of members to each volume.
func checkMembersChange(before, after *infrav1.VSphereHostedControlPlane) error {
	was, is := before.Spec.Etcd, after.Spec.Etcd
	if is.Members != was.Members && is.Restore.ID != "" && is.Restore.ID == was.Restore.ID && is.Restore.ID != before.Status.Restored {
		return field.Forbidden(specPath.Child("etcd", "members"), "cannot change until the restore "+is.Restore.ID+" is done: wait for it, remove it, or give it a new id")
	}
	return nil
}

func checkVolumeChange(path *field.Path, before, after infrav1.HostedVolume) error {
	if before.StorageClassName != after.StorageClassName {
		return field.Forbidden(path.Child("storageClassName"), "cannot change, since the volume exists")
	}
	if before.Size != nil && after.Size != nil && after.Size.Cmp(*before.Size) < 0 {
		return field.Forbidden(path.Child("size"), "cannot shrink from "+before.Size.String())
	}
	return nil
}

func checkHosted(path *field.Path, spec infrav1.HostedSettings) error {
	return cmp.Or(
		checkEtcd(path.Child("etcd"), spec.Etcd), checkOIDC(path.Child("apiServer", "oidc"), spec.APIServer.OIDC),
		checkEncryption(path, spec), checkS3(path.Child("etcd", "snapshots", "s3"), spec.Etcd.Snapshots),
		checkLimits(path.Child("etcd"), spec.Etcd.HostedComponent), checkLimits(path.Child("apiServer"), spec.APIServer.HostedComponent),
		checkLimits(path.Child("controllerManager"), spec.ControllerManager), checkLimits(path.Child("scheduler"), spec.Scheduler),
	)
}

func checkEtcd(path *field.Path, etcd infrav1.HostedEtcd) error {
	for i, arg := range etcd.ExtraArgs {
		if slices.Contains(hosted.EtcdIdentityFlags, hosted.FlagName(arg)) {
			return field.Forbidden(path.Child("extraArgs").Index(i), "--"+hosted.FlagName(arg)+" would cut a member off from its data or its peers")
		}
	}
	err := cmp.Or(checkSchedule(path.Child("defragmentationSchedule"), etcd.DefragmentationSchedule), checkSize(path.Child("storage"), etcd.Storage))
	if s := etcd.Snapshots; s != nil {
		err = cmp.Or(err, checkSchedule(path.Child("snapshots", "schedule"), s.Schedule), checkSize(path.Child("snapshots", "storage"), s.Storage))
	}
	return err
}

// checkSchedule uses the parser that Kubernetes does.
func checkSchedule(path *field.Path, schedule string) error {
	schedule = strings.TrimSpace(schedule)
	if schedule == "" {
		return nil
	}
	if strings.Contains(schedule, "TZ") {
		return invalid(path, "cannot have a time zone: it is in UTC")
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return invalid(path, "must be in cron's format, such as 0 3 * * *: "+err.Error())
	}
	return nil
}

func checkSize(path *field.Path, volume infrav1.HostedVolume) error {
	const least = 100 << 20
	if volume.Size != nil && volume.Size.Value() < least {
		return invalid(path.Child("size"), volume.Size.String()+" is less than 100Mi; give a unit, as in 8Gi")
	}
	return nil
}

func checkOIDC(path *field.Path, oidc *infrav1.HostedOIDC) error {
	if oidc == nil || oidc.CABundle == "" {
		return nil
	}
	if len(oidc.CABundle) > maxOIDCBundle {
		return invalid(path.Child("caBundle"), "has more than 64 KiB: give only the issuer's CAs")
	}
	if _, err := cert.ParseCertsPEM([]byte(hosted.OIDCBundle(oidc))); err != nil {
		return invalid(path.Child("caBundle"), err.Error())
	}
	return nil
}

func checkLimits(path *field.Path, component infrav1.HostedComponent) error {
	for name, limit := range component.Resources.Limits {
		if request := component.Resources.Requests[name]; request.Cmp(limit) > 0 {
			return invalid(path.Child("resources", "requests").Key(string(name)), fmt.Sprintf("%s is more than the limit, %s", &request, &limit))
		}
	}
	return nil
}
