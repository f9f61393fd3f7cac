package pods

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/test/sandbox/process"
)

// images lists the programs of each image. None has a shell. Whatever the tag, they are the ones in bin/.
var images = map[string][]string{
	"etcd":                    {"etcd", "etcdctl", "etcdutl"},
	"kube-apiserver":          {"kube-apiserver"},
	"kube-controller-manager": {"kube-controller-manager"},
	"kube-scheduler":          {"kube-scheduler"},
	"proxy-agent":             {"/proxy-agent"},
	"proxy-server":            {"/proxy-server"},
	"vesper":                  {"/vesper-backup"},
}

// start runs the container's own command, with its paths and addresses translated.
func (c *container) start(ctx context.Context) error {
	image, _, _ := strings.Cut(path.Base(c.spec.Image), ":")
	if len(c.spec.Command) == 0 || !slices.Contains(images[image], c.spec.Command[0]) {
		return fmt.Errorf("image %s cannot run %q", c.spec.Image, c.spec.Command)
	}
	mounts, err := c.mountVolumes(ctx)
	if err != nil {
		return err
	}
	mounts[c.spec.TerminationMessagePath] = c.terminationLog()
	if err := process.WriteFiles(filepath.Dir(c.terminationLog()), map[string][]byte{filepath.Base(c.terminationLog()): nil}); err != nil {
		return err
	}
	env, variables, err := c.environment(ctx, mounts)
	if err != nil {
		return err
	}
	var args []string
	for _, arg := range slices.Concat(c.spec.Command[1:], c.spec.Args) {
		arg, err = c.pod.toLoopback(ctx, variables.Replace(arg))
		if err != nil {
			return err
		}
		args = append(args, mounts.translate(arg))
	}
	if image == "kube-apiserver" {
		args = append(args, "--advertise-address="+localhost) // It would look for the address of this machine.
	}
	c.process, err = process.Start(c.log(), env, filepath.Join(c.pod.node.bin, c.spec.Command[0]), args...)
	c.latest.Store(c.process)
	return err
}

func (c *container) terminationLog() string {
	return filepath.Join(c.pod.node.dir, string(c.pod.object.UID), c.spec.Name+".termination-log")
}

// log is the Pod's for its first container.
func (c *container) log() string {
	name := c.pod.object.Name
	if c != c.pod.containers[0] {
		name += "_" + c.spec.Name
	}
	return c.pod.node.logOf(c.pod.object.Namespace, name)
}

// environment is read at each start. The replacer fills in $(NAME) as a kubelet does, for which $$ is a plain $.
func (c *container) environment(ctx context.Context, mounts mounts) (env []string, _ *strings.Replacer, _ error) {
	pairs := []string{"$$", "$"}
	for _, variable := range c.spec.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			files, err := c.pod.secretFiles(ctx, from.SecretKeyRef.Name)
			if err != nil {
				return nil, nil, err
			}
			variable.Value = string(files[from.SecretKeyRef.Key])
		} else if from != nil {
			variable.Value = c.pod.field(from.FieldRef)
		}
		env = append(env, mounts.translate(variable.Name+"="+variable.Value))
		pairs = append(pairs, "$("+variable.Name+")", variable.Value)
	}
	return env, strings.NewReplacer(pairs...), nil
}

func (p *pod) field(selector *corev1.ObjectFieldSelector) string {
	if key, found := strings.CutPrefix(selector.FieldPath, "metadata.annotations['"); found {
		return p.object.Annotations[strings.TrimSuffix(key, "']")]
	}
	return map[string]string{"metadata.name": p.object.Name, "metadata.namespace": p.object.Namespace}[selector.FieldPath]
}
