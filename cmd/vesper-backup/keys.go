package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
)

// clusterNameLabel is Cluster API's. The manager gives a cluster no Secret without it.
const clusterNameLabel = "cluster.x-k8s.io/cluster-name"

func newKeysCommand() *cobra.Command {
	var s3 s3Flags
	command := &cobra.Command{
		Use: "keys SNAPSHOT", Short: "Print the Secret with a snapshot's CAs and encryption keys, for kubectl create", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			b, err := s3.open()
			if err != nil {
				return err
			}
			file := strings.TrimSuffix(path.Base(strings.TrimSpace(args[0])), archiveSuffix)
			return b.read(command.Context(), file, func(a archive) error { return printSecret(a.keys) })
		},
	}
	s3.addTo(command)
	return command
}

func printSecret(keys backup.Keys) error {
	fmt.Fprintf(os.Stderr, "The cluster ran Kubernetes %s, at the host %s and port %d.\n", keys.KubernetesVersion, keys.Host, keys.Port)
	return json.NewEncoder(os.Stdout).Encode(corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: keys.Series.KeysSecret(), Labels: map[string]string{clusterNameLabel: keys.Cluster}},
		Data:       map[string][]byte{backup.KeysFile: keys.JSON()},
	})
}
