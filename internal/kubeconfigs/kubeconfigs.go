// Package kubeconfigs makes a kubeconfig that a namespace can write safe for the manager to use.
package kubeconfigs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Inline returns a kubeconfig with only the current context's server, CA and inline credentials.
// Any other field could have the manager send one of its own files, run a program, or go through someone's proxy.
func Inline(text []byte) ([]byte, error) {
	config, err := clientcmd.Load(text) // It opens no file.
	if err != nil {
		return nil, err
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("current-context must name a context with a cluster and a user")
	}
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if !strings.HasPrefix(strings.ToLower(cluster.Server), "https://") {
		return nil, errors.New("server must start with https://")
	}
	if len(user.ClientCertificateData) == 0 && user.Token == "" && user.Username == "" {
		return nil, errors.New("the user needs client-certificate-data or a token: files, exec and auth-provider are not used")
	}
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: config.CurrentContext,
		Contexts:       map[string]*clientcmdapi.Context{config.CurrentContext: {Cluster: current.Cluster, AuthInfo: current.AuthInfo}},
		Clusters: map[string]*clientcmdapi.Cluster{current.Cluster: {
			Server: cluster.Server, TLSServerName: cluster.TLSServerName, CertificateAuthorityData: cluster.CertificateAuthorityData,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{current.AuthInfo: {
			ClientCertificateData: user.ClientCertificateData, ClientKeyData: user.ClientKeyData, Token: user.Token, Username: user.Username, Password: user.Password,
		}},
	})
}

// RESTConfig is made of what Inline keeps of a kubeconfig Secret. It is not for watches, since it limits each answer.
func RESTConfig(s *corev1.Secret) (*rest.Config, error) {
	text, err := inlineOf(s)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(text)
	if err != nil {
		return nil, err
	}
	config.Wrap(limitAnswers)
	return config, nil
}

func inlineOf(s *corev1.Secret) ([]byte, error) {
	text, err := Inline(s.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in Secret %s: %w", s.Name, err)
	}
	return text, nil
}

// Reader is for a library that reads kubeconfig Secrets itself. It gets only what Inline keeps, so no edit can come between check and use.
type Reader struct{ client.Reader }

// Get takes every Secret for a kubeconfig's.
func (r Reader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := r.Reader.Get(ctx, key, object, options...)
	s, isSecret := object.(*corev1.Secret)
	if err != nil || !isSecret {
		return err
	}
	text, err := inlineOf(s)
	s.Data = map[string][]byte{secret.KubeconfigDataName: text}
	return err
}
