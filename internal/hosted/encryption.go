package hosted

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

const (
	// Encryption is the component of the Secrets with the API server's EncryptionConfiguration.
	Encryption Component = "encryption"
	// EncryptionAnnotation on an API server's pod names the Secret that it has.
	EncryptionAnnotation = "vsphere.infrastructure.cluster.x-k8s.io/encryption"
	// EncryptionFlag among the extra arguments leaves encryption to the user.
	EncryptionFlag = "encryption-provider-config"
	encryptionDir  = "/etc/encryption"
	encryptionFile = "config.json"
)

// OwnEncryptionFile is the path of the user's own EncryptionConfiguration. Like the API server, it takes the last one given.
func OwnEncryptionFile(apiServer infrav1.HostedAPIServer) (file string, given bool) {
	for _, arg := range slices.Backward(apiServer.ExtraArgs) {
		if FlagName(arg) == EncryptionFlag {
			return arg.Value, true
		}
	}
	return "", false
}

// ExtraFile splits a path into one of extraSecrets, and its key.
func ExtraFile(file string) (secretName, key string) {
	secretName, key, _ = strings.Cut(strings.TrimPrefix(path.Clean(file), extraDir+"/"), "/")
	return secretName, key
}

// HasEveryKey reports whether a user's own configuration has each of the cluster's keys.
func HasEveryKey(config []byte, keys backup.Keys) bool {
	return !slices.ContainsFunc(keys.Encryption, func(key backup.EncryptionKey) bool {
		return !bytes.Contains(config, []byte(key.Name)) || !bytes.Contains(config, []byte(base64.StdEncoding.EncodeToString(key.Secret)))
	})
}

// encryptionConfig has the writer first, since the first encrypts and all decrypt.
// Plain Secrets stay readable, because an old snapshot may bring them back.
func encryptionConfig(keys backup.Keys) []byte {
	secretbox := &apiserverv1.SecretboxConfiguration{}
	for _, key := range keys.Encryption {
		at := len(secretbox.Keys)
		if key.Name == keys.Writer {
			at = 0
		}
		secretbox.Keys = slices.Insert(secretbox.Keys, at, apiserverv1.Key{Name: key.Name, Secret: base64.StdEncoding.EncodeToString(key.Secret)})
	}
	providers := []apiserverv1.ProviderConfiguration{{Secretbox: secretbox}, {Identity: &apiserverv1.IdentityConfiguration{}}}
	if keys.Writer == "" {
		slices.Reverse(providers)
	}
	text, _ := json.Marshal(apiserverv1.EncryptionConfiguration{ //nolint:errchkjson // Kubernetes' types can always be encoded.
		TypeMeta:  metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "EncryptionConfiguration"},
		Resources: []apiserverv1.ResourceConfiguration{{Resources: []string{"secrets"}, Providers: providers}},
	})
	return text
}

// EncryptionSecret is named after its content, so that a pod has exactly the keys that its template names, whenever it starts.
func EncryptionSecret(p Plane) *corev1.Secret {
	config := encryptionConfig(p.Keys)
	secret := &corev1.Secret{ObjectMeta: p.meta(Encryption), Immutable: new(true), Data: map[string][]byte{encryptionFile: config}}
	secret.Name += "-" + Digest(config)[:10]
	return secret
}

// KeysIn reads an EncryptionSecret back.
func KeysIn(secret *corev1.Secret) (keys []backup.EncryptionKey, writer string, _ error) {
	var config apiserverv1.EncryptionConfiguration
	if err := json.Unmarshal(secret.Data[encryptionFile], &config); err != nil {
		return nil, "", err
	}
	for _, resource := range config.Resources {
		for i, provider := range resource.Providers {
			if provider.Secretbox == nil {
				continue
			}
			for j, key := range provider.Secretbox.Keys {
				decoded, err := base64.StdEncoding.DecodeString(key.Secret)
				if err != nil {
					return nil, "", err
				}
				keys = append(keys, backup.EncryptionKey{Name: key.Name, Secret: decoded})
				if i == 0 && j == 0 {
					writer = key.Name
				}
			}
		}
	}
	return keys, writer, nil
}

// encryptSecrets gives the API server's pod its keys.
func (p Plane) encryptSecrets(pod *corev1.PodTemplateSpec) {
	if _, own := OwnEncryptionFile(p.Spec.APIServer); own {
		return
	}
	name := EncryptionSecret(p).Name
	pod.Annotations[EncryptionAnnotation] = name
	mount(pod, "encryption", encryptionDir, secretVolume(name))
	container := &pod.Spec.Containers[0]
	container.Args = append(container.Args, "--"+EncryptionFlag+"="+path.Join(encryptionDir, encryptionFile))
}
