package hosted

import corev1 "k8s.io/api/core/v1"

// The flags that members read from EtcdStateSecret, and their variables.
const (
	stateFlag, stateVariable     = "initial-cluster-state", "CLUSTER_STATE"
	membersFlag, membersVariable = "initial-cluster", "CLUSTER_MEMBERS"
)

// Served means that kubelets may know this cluster, so that an empty one in its place would have them end every pod.
func (d Data) Served() bool { return d.Version != "" || d.Restore != "" || d.Lost }

// EtcdStateSecret lets members with empty volumes found a cluster only until one has served, and then join it only as the learner.
// A container reads it each time that it starts, so the change replaces no pod, and reaches one that comes from a backup.
func EtcdStateSecret(p Plane, joining Joining) *corev1.Secret {
	state := "new"
	if p.Data.Served() {
		state = "existing"
	}
	return &corev1.Secret{ObjectMeta: p.meta(etcdState), Data: map[string][]byte{stateFlag: []byte(state), membersFlag: []byte(p.initialCluster(joining))}}
}

func (p Plane) stateVariable(name, key string) corev1.EnvVar {
	selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: p.Name(etcdState)}, Key: key}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}}
}
