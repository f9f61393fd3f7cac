package hosted

import (
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/etcd"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/loop"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/outcome"
)

// advanceEncryption adds the key that the spec asks for, and lets the newest encrypt once every API server can decrypt with it.
// So a key takes two rollouts, except where no API server exists yet.
func advanceEncryption(ctx *objects.Context, s etcd.State) (backup.Keys, error) {
	if _, own := hosted.OwnEncryptionFile(s.Spec.APIServer); own {
		s.Keys.Rewritten = ""
		return s.Keys, nil
	}
	if rotation := s.Spec.Encryption.Rotation; rotation != s.Keys.Rotation {
		s.Keys = s.Keys.Rotated(rotation)
	}
	if s.Keys.Writer == s.Keys.Newest() {
		return s.Keys, nil
	}
	everywhere, err := keysAreEverywhere(ctx, s)
	if everywhere {
		s.Keys.Writer = s.Keys.Newest()
		ctrl.LoggerFrom(ctx).Info("Encrypting Secrets with a new key", "key", s.Keys.Writer)
	}
	return s.Keys, err
}

// keysAreEverywhere means that no API server with another configuration runs, or can start. Only the API server can say yes.
func keysAreEverywhere(ctx *objects.Context, s etcd.State) (bool, error) {
	name := hosted.EncryptionSecret(s.Plane).Name
	// One that is being deleted still serves for a while.
	hasOther := func(pod *corev1.Pod) bool {
		return hosted.IsLive(pod) && pod.Annotations[hosted.EncryptionAnnotation] != name
	}
	if slices.ContainsFunc(s.Pods[hosted.APIServer], hasOther) {
		return false, nil
	}
	deployment := &appsv1.Deployment{}
	err := ctx.Live.Get(ctx, loop.KeyInNamespace(ctx.Object, s.Name(hosted.APIServer)), deployment)
	if client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if err == nil && (deployment.Spec.Template.Annotations[hosted.EncryptionAnnotation] != name || !shapeOf(deployment).rolledOut) {
		return false, nil
	}
	pods, err := objects.List[*corev1.Pod](ctx, ctx.Live, &corev1.PodList{}, s.Labels(hosted.APIServer))
	return err == nil && !slices.ContainsFunc(pods[hosted.APIServer], hasOther), err
}

func applyEncryptionSecret(ctx *objects.Context, s etcd.State, secrets *secrets) error {
	if _, own := hosted.OwnEncryptionFile(s.Spec.APIServer); own {
		return nil
	}
	config := hosted.EncryptionSecret(s.Plane)
	secrets.byName[config.Name] = config
	return ctx.Apply(config)
}

// guardOwnEncryption keeps the API server as it is while the user's own configuration could not read what ours has encrypted.
func guardOwnEncryption(s etcd.State, secrets *secrets, apiServer *workload) {
	file, own := hosted.OwnEncryptionFile(s.Spec.APIServer)
	if !own || s.Keys.Writer == "" || apiServer.err != nil {
		return
	}
	name, key := hosted.ExtraFile(file)
	if mounted := secrets.byName[name]; mounted != nil && hosted.HasEveryKey(mounted.Data[key], s.Keys) {
		return
	}
	apiServer.changed = false
	apiServer.err = outcome.Wait(infrav1.KeysMissingReason,
		"spec.apiServer.extraArgs: Secrets are encrypted with the keys in the Secret %s, so %s must list each under secretbox", s.Data.Series.KeysSecret(), file)
}

// syncEncryption has every Secret written again once all API servers encrypt with the newest key, and sets SecretsEncrypted.
// A wait leaves Ready true, since all that runs is well.
func syncEncryption(ctx *objects.Context, s etcd.State, secrets *secrets, serving bool) error {
	if _, own := hosted.OwnEncryptionFile(s.Spec.APIServer); own {
		conditions.Delete(ctx.Object, infrav1.SecretsEncryptedCondition)
		return nil
	}
	err := encryptAll(ctx, s, secrets, serving)
	setCondition(ctx.Object, infrav1.SecretsEncryptedCondition, err)
	if wait, ok := errors.AsType[*outcome.Outcome](err); ok {
		return wait.WithStatus(metav1.ConditionTrue)
	}
	return err
}

func encryptAll(ctx *objects.Context, s etcd.State, secrets *secrets, serving bool) error {
	// A restore may bring back Secrets that are plain, or have an old key.
	goal := s.Keys.Newest() + "/" + s.Data.Restore
	if s.Keys.Writer != s.Keys.Newest() {
		return outcome.Wait(infrav1.EncryptingReason, "waiting for every API server to have the new key (rollout 1 of 2)")
	}
	if s.Keys.Rewritten == goal {
		return nil
	}
	if everywhere, err := keysAreEverywhere(ctx, s); err != nil {
		return err
	} else if !everywhere || !serving {
		return outcome.Wait(infrav1.EncryptingReason, "waiting for every API server to encrypt with the new key")
	}
	if done, err := rewriteSecrets(ctx, secrets, goal); err != nil {
		return fmt.Errorf("encrypting the workload cluster's Secrets: %w", err)
	} else if !done {
		return outcome.Wait(infrav1.EncryptingReason, "writing every Secret again").WithRetry(100 * time.Millisecond)
	}
	if err := deleteOldEncryptionSecrets(ctx, s); err != nil {
		return err
	}
	s.Keys.Rewritten = goal
	return writeKeys(ctx, s, secrets.keys)
}

func deleteOldEncryptionSecrets(ctx *objects.Context, s etcd.State) error {
	all, err := objects.List[*corev1.Secret](ctx, ctx.Cached, &corev1.SecretList{}, s.Labels(hosted.Encryption))
	for _, config := range all[hosted.Encryption] {
		if config.Name != hosted.EncryptionSecret(s.Plane).Name {
			err = errors.Join(err, ctx.Delete(config))
		}
	}
	return err
}
