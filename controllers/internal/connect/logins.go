package connect

import (
	stdcontext "context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

const (
	loginsName = "vesper-logins"
	// loginsField is in the ConfigMap, and loginsKeyField in the Secret.
	loginsField, loginsKeyField = "logins", "key"
)

// loginStore keeps the record of logins in a ConfigMap of the manager's namespace, and the key of its digests in a Secret.
type loginStore struct {
	manager *context.ControllerManagerContext
	meta    metav1.ObjectMeta
}

// NewLoginStore returns the store of this manager's logins.
func NewLoginStore(ctx *context.ControllerManagerContext) vsphere.LoginStore {
	return loginStore{manager: ctx, meta: OwnState(ctx, loginsName)}
}

// OwnState names an object in the manager's namespace. Managers that serve different objects get one each, since each writes all of its own.
func OwnState(ctx *context.ControllerManagerContext, name string) metav1.ObjectMeta {
	if ctx.WatchNamespace != "" || ctx.WatchFilter != "" {
		name += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(ctx.WatchNamespace+"/"+ctx.WatchFilter)))
	}
	return metav1.ObjectMeta{Namespace: ctx.Namespace, Name: name}
}

func (s loginStore) Load(ctx stdcontext.Context) (record vsphere.LoginRecord, key []byte, _ error) {
	fresh := rand.Text()
	secret := &corev1.Secret{ObjectMeta: s.meta, Data: map[string][]byte{loginsKeyField: []byte(fresh)}}
	err := s.manager.APIReader.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		err = s.manager.Client.Create(ctx, secret)
	}
	key = secret.Data[loginsKeyField]
	if err != nil {
		return record, key, s.ignorePermanent(err)
	}
	if len(key) < len(fresh) {
		return record, nil, fmt.Errorf("the key in Secret %s is damaged: delete that Secret", client.ObjectKeyFromObject(secret))
	}
	stored := &corev1.ConfigMap{ObjectMeta: s.meta}
	if err := s.manager.APIReader.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil {
		return record, key, s.ignorePermanent(client.IgnoreNotFound(err))
	}
	if err := json.Unmarshal([]byte(stored.Data[loginsField]), &record); err != nil {
		s.manager.Logger.Error(err, "Starting a new record of logins, since this one cannot be read", "configMap", s.meta.Name)
		return vsphere.LoginRecord{}, key, nil
	}
	return record, key, nil
}

func (s loginStore) Save(ctx stdcontext.Context, record vsphere.LoginRecord) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{ObjectMeta: s.meta, Data: map[string]string{loginsField: string(text)}}
	err = s.manager.Client.Update(ctx, stored)
	if apierrors.IsNotFound(err) {
		err = s.manager.Client.Create(ctx, stored)
	}
	return s.ignorePermanent(err)
}

// ignorePermanent lets a manager that lacks its namespace, or the right to write there, log in all the same.
func (s loginStore) ignorePermanent(err error) error {
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return err
	}
	s.manager.Logger.Error(err, "Failed logins are counted in memory only, so restarts with a wrong password can lock the account")
	return nil
}
