package guests

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func staticPodLabels(component string) map[string]string {
	return map[string]string{"tier": "control-plane", "component": component}
}

// mirrorStaticPods reports kubeadm's four static Pods as running. Only etcd and the API server do run.
func (c *controlPlane) mirrorStaticPods(ctx context.Context) error {
	for _, component := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		pod := c.mirrorPod(component)
		if err := create(ctx, c.api, pod); err != nil {
			return err
		}
		pending := client.MergeFrom(pod.DeepCopy())
		pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		if err := c.api.Status().Patch(ctx, pod, pending); err != nil {
			return err
		}
	}
	return nil
}

func (c *controlPlane) mirrorPod(component string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: component + "-" + c.node.Name, Labels: staticPodLabels(component),
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: c.node.Name}, // A drain leaves such a Pod alone.
		},
		Spec: corev1.PodSpec{NodeName: c.node.Name, HostNetwork: true, Containers: []corev1.Container{{Name: component, Image: component}}},
	}
	if component == "etcd" {
		pod.Annotations[etcdURLAnnotation] = c.etcdPort.url()
	}
	return pod
}
