package hosted

import (
	"context"
	"fmt"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// managerImage learns the image from the manager's own Deployment, since clusterctl and the Cluster API Operator override only that.
// Another image restarts the manager, so one answer lasts.
type managerImage struct {
	known atomic.Pointer[hosted.ManagerImage]
}

func (m *managerImage) get(ctx context.Context, live client.Reader, key client.ObjectKey) (hosted.ManagerImage, error) {
	if known := m.known.Load(); known != nil {
		return *known, nil
	}
	deployment := &appsv1.Deployment{}
	if err := live.Get(ctx, key, deployment); err != nil {
		return hosted.ManagerImage{}, fmt.Errorf("snapshots need the image of the manager's Deployment, %s (--deployment-name): %w", key, err)
	}
	pod := deployment.Spec.Template.Spec
	for _, container := range pod.Containers {
		if container.Name == "manager" {
			image := hosted.ManagerImage{Name: container.Image, PullSecrets: pod.ImagePullSecrets}
			m.known.Store(&image)
			return image, nil
		}
	}
	return hosted.ManagerImage{}, fmt.Errorf("snapshots need the image of the container manager, and the Deployment %s has none of that name", key)
}
