package replica

import (
	stdcontext "context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/internal/connect"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	foldersName, foldersField = "vesper-replica-folders", "folders"
	// maxFolders keeps the list well within a ConfigMap's size.
	maxFolders = 2000
	// keepInterval is shorter than any copy, so a folder is stored before its first replica exists.
	keepInterval = 2 * time.Second
)

// folderKeeper stores the folders that have replicas. Once a folder's last machine has gone, nothing else leads the next manager there.
type folderKeeper struct {
	manager  *context.ControllerManagerContext
	recalled bool
	saved    []vsphere.ReplicaFolder
}

// Start makes no request while the folders stay the same.
func (k *folderKeeper) Start(ctx stdcontext.Context) error {
	wait.UntilWithContext(ctx, func(ctx stdcontext.Context) {
		if err := k.keep(ctx); err != nil && ctx.Err() == nil {
			k.manager.Logger.Error(err, "Cannot keep the list of folders with replicas", "configMap", k.configMap().Name)
		}
	}, keepInterval)
	return nil
}

func (k *folderKeeper) configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: connect.OwnState(k.manager, foldersName)}
}

func (k *folderKeeper) keep(ctx stdcontext.Context) error {
	if !k.recalled {
		if err := k.recall(ctx); err != nil {
			return err
		}
	}
	folders := k.manager.Sessions.ReplicaFolders()
	folders = folders[:min(len(folders), maxFolders)]
	if slices.Equal(folders, k.saved) {
		return nil
	}
	if err := k.save(ctx, folders); err != nil {
		return err
	}
	k.saved = folders
	return nil
}

// recall starts anew after a list that cannot be parsed, and says so.
func (k *folderKeeper) recall(ctx stdcontext.Context) error {
	stored := k.configMap()
	err := k.manager.APIReader.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	k.recalled = client.IgnoreNotFound(err) == nil
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	err = json.Unmarshal([]byte(stored.Data[foldersField]), &k.saved)
	k.manager.Sessions.RecallReplicaFolders(k.saved)
	return err
}

func (k *folderKeeper) save(ctx stdcontext.Context, folders []vsphere.ReplicaFolder) error {
	text, err := json.Marshal(folders)
	if err != nil {
		return err
	}
	stored := k.configMap()
	stored.Data = map[string]string{foldersField: string(text)}
	err = k.manager.Client.Update(ctx, stored)
	if apierrors.IsNotFound(err) {
		return k.manager.Client.Create(ctx, stored)
	}
	return err
}
