package webhooks

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

func checkEncryption(path *field.Path, spec infrav1.HostedSettings) error {
	if _, own := hosted.OwnEncryptionFile(spec.APIServer); own && spec.Encryption.Rotation != "" {
		return field.Forbidden(path.Child("encryption", "rotation"), "has no effect while apiServer.extraArgs has --"+hosted.EncryptionFlag)
	}
	return nil
}

func checkS3(path *field.Path, snapshots *infrav1.EtcdSnapshots) error {
	if snapshots == nil || snapshots.S3 == nil {
		return nil
	}
	if _, err := backup.ParseS3Endpoint(snapshots.S3.Endpoint); err != nil {
		return invalid(path.Child("endpoint"), err.Error())
	}
	return nil
}
