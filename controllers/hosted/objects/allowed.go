package objects

import (
	"fmt"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// NotAllowed gives a refusal its reason, and leaves nil as it is.
func NotAllowed(err error) error {
	if err == nil {
		return nil
	}
	return outcome.Fail(infrav1.NotAllowedReason, err)
}

// CheckMountable refuses a Secret or a claim that is not labelled for the cluster. Only someone who may edit it can change that.
func (ctx *Context) CheckMountable(object client.Object) error {
	kind := reflect.TypeOf(object).Elem().Name()
	if object.GetLabels()[clusterv1.ClusterNameLabel] != ctx.Cluster.Name {
		return NotAllowed(fmt.Errorf("%s %s is not mounted, since it lacks the label %s=%s", kind, object.GetName(), clusterv1.ClusterNameLabel, ctx.Cluster.Name))
	}
	if object.GetLabels()[infrav1.CredentialsLabel] != "" || object.GetLabels()[hosted.ComponentLabel] == string(hosted.CSISettings) {
		return NotAllowed(fmt.Errorf("%s %s is not mounted, since it has a vCenter account", kind, object.GetName()))
	}
	return nil
}

// CheckS3 refuses an S3 server that the operator has not allowed.
func (ctx *Context) CheckS3() error {
	if err := ctx.Allowed.CheckS3(field.NewPath("spec"), ctx.Object.Spec.HostedSettings); err != nil {
		return NotAllowed(err)
	}
	return nil
}

// checkJob holds each Job and CronJob to the allowed repositories and S3 servers, and to the cluster's own Secrets and claims.
func (ctx *Context) checkJob(object client.Object) error {
	var pod corev1.PodSpec
	switch o := object.(type) {
	case *batchv1.Job:
		pod = o.Spec.Template.Spec
	case *batchv1.CronJob:
		pod = o.Spec.JobTemplate.Spec.Template.Spec
	default:
		return nil
	}
	if err := ctx.Allowed.CheckRepository(field.NewPath("spec"), ctx.Object.Spec.HostedSettings); err != nil {
		return NotAllowed(err)
	}
	if hosted.DialsS3(pod) {
		if err := ctx.CheckS3(); err != nil {
			return err
		}
	}
	for _, mounted := range mountsOf(pod) {
		if err := ctx.checkStored(mounted); err != nil {
			return err
		}
	}
	return nil
}

// checkStored lets only what has one of our own names be missing. Anything else might become another cluster's.
func (ctx *Context) checkStored(mounted client.Object) error {
	err := ctx.Get(mounted.GetName(), mounted)
	switch {
	case err == nil:
		return ctx.CheckMountable(mounted)
	case !apierrors.IsNotFound(err):
		return err
	case hosted.IsOwnName(ctx.Cluster, mounted.GetName()):
		return nil
	}
	return NotAllowed(err)
}

// mountsOf returns an empty object with the name of each Secret and claim that a pod reads.
func mountsOf(pod corev1.PodSpec) (all []client.Object) {
	add := func(object client.Object, name string) {
		object.SetName(name)
		all = append(all, object)
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			add(&corev1.Secret{}, volume.Secret.SecretName)
		}
		if volume.PersistentVolumeClaim != nil {
			add(&corev1.PersistentVolumeClaim{}, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				add(&corev1.Secret{}, variable.ValueFrom.SecretKeyRef.Name)
			}
		}
	}
	return all
}

// suspend stops a stored CronJob that can no longer be kept up to date. It ignores anything else.
func (ctx *Context) suspend(present client.Object) error {
	cron, isCron := present.(*batchv1.CronJob)
	if !isCron {
		return nil
	}
	return ctx.Patch(cron, func() { cron.Spec.Suspend = new(true) })
}
