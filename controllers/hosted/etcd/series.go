package etcd

import (
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/controllers/hosted/objects"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/backup"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// SnapshotToRestore is "" unless a restore is yet to be done.
func (s State) SnapshotToRestore() string {
	if !s.restoring() {
		return ""
	}
	return s.Spec.Etcd.Restore.Snapshot
}

// RecordSeries saves which keys the data needs, before any pod has them. The volumes and the CA follow with the next record.
func RecordSeries(ctx *objects.Context, s State, series backup.Series) (State, error) {
	if s.Data.Series == series {
		return s, nil
	}
	s.Data.Series = series
	return s, saveOwnRecord(ctx, func(data *hosted.Data) { data.Series = series })
}

// RecordLost is for a new cluster that is about to get the CAs of one that has served. That
// one's kubelets may still run, so from now on only a restore starts it, even if this one fails.
func RecordLost(ctx *objects.Context, s State, version string) (State, error) {
	s.Data.Lost, s.Data.Version = true, version
	return s, saveOwnRecord(ctx, func(data *hosted.Data) { data.Lost, data.Version = true, version })
}

func saveOwnRecord(ctx *objects.Context, change func(*hosted.Data)) error {
	data, _, err := recordOf(objects.Kind, ctx.Object)
	if err != nil {
		return err
	}
	change(&data)
	setRecord(&ctx.Object.ObjectMeta, data)
	return ctx.Save()
}
