package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

// mounts maps a container's folders to ours.
type mounts map[string]string

// translate moves the path in an argument, or in a flag's value.
func (m mounts) translate(arg string) string {
	at := strings.Index(arg, "=/") + 1
	for inside, outside := range m {
		if rest, found := strings.CutPrefix(arg[at:], inside); found && (rest == "" || rest[0] == '/') {
			return arg[:at] + outside + rest
		}
	}
	return arg
}

// translateFile moves each quoted path in a configuration file.
func (m mounts) translateFile(text string) []byte {
	for inside, outside := range m {
		text = strings.ReplaceAll(text, `"`+inside+"/", `"`+outside+"/")
	}
	return []byte(text)
}

func (c *container) mountVolumes(ctx context.Context) (mounts, error) {
	mounted, volumes := mounts{}, map[string]corev1.Volume{}
	for _, mount := range c.spec.VolumeMounts {
		all := c.pod.object.Spec.Volumes
		volume := all[slices.IndexFunc(all, func(v corev1.Volume) bool { return v.Name == mount.Name })] // The API server has checked the name.
		folder, err := c.pod.folder(ctx, volume)
		if err != nil {
			return nil, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
		mounted[mount.MountPath], volumes[folder] = folder, volume
	}
	for folder, volume := range volumes {
		if err := c.pod.fill(ctx, folder, volume, mounted); err != nil {
			return nil, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	return mounted, nil
}

// folder is where a volume is. A claim's outlasts the Pod.
func (p *pod) folder(ctx context.Context, volume corev1.Volume) (string, error) {
	if volume.PersistentVolumeClaim == nil {
		return filepath.Join(p.node.dir, string(p.object.UID), volume.Name), nil
	}
	claim := &corev1.PersistentVolumeClaim{}
	err := p.get(ctx, volume.PersistentVolumeClaim.ClaimName, claim)
	return p.node.Volume(claim), err
}

// Volume is the folder that stands for a claim's volume.
func (n *Node) Volume(claim *corev1.PersistentVolumeClaim) string {
	return filepath.Join(n.dir, string(claim.UID))
}

func (p *pod) fill(ctx context.Context, folder string, volume corev1.Volume, mounted mounts) (err error) {
	files := map[string][]byte{}
	switch {
	case volume.Secret != nil:
		files, err = p.secretFiles(ctx, volume.Secret.SecretName)
	case volume.DownwardAPI != nil:
		for _, item := range volume.DownwardAPI.Items {
			files[item.Path] = mounted.translateFile(p.field(item.FieldRef))
		}
	case volume.EmptyDir == nil && volume.PersistentVolumeClaim == nil:
		err = errors.New("the sandbox has no such kind of volume")
	}
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(folder, 0o700), process.WriteFiles(folder, files))
}

// secretFiles translates addresses here too, for a kubeconfig.
func (p *pod) secretFiles(ctx context.Context, name string) (map[string][]byte, error) {
	secret := &corev1.Secret{}
	if err := p.get(ctx, name, secret); err != nil {
		return nil, err
	}
	for file, content := range secret.Data {
		text, err := p.toLoopback(ctx, string(content))
		secret.Data[file] = []byte(text)
		if err != nil {
			return nil, err
		}
	}
	return secret.Data, nil
}

func (p *pod) get(ctx context.Context, name string, object client.Object) error {
	return p.node.api.Get(ctx, client.ObjectKey{Namespace: p.object.Namespace, Name: name}, object)
}

// syncClaims binds each claim, at the size that it asks for.
func (n *Node) syncClaims(ctx context.Context) error {
	var claims corev1.PersistentVolumeClaimList
	failures := []error{n.api.List(ctx, &claims)}
	for _, claim := range claims.Items {
		if wanted := claim.Spec.Resources.Requests; !claim.Status.Capacity.Storage().Equal(*wanted.Storage()) {
			claim.Status.Phase, claim.Status.Capacity = corev1.ClaimBound, wanted
			failures = append(failures, n.api.Status().Update(ctx, &claim))
		}
	}
	return errors.Join(failures...)
}
