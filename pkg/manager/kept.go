package manager

import (
	"cmp"
	stdcontext "context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
)

const (
	// These variables are also keys of the Secret.
	proxyVariable, bypassVariable = "HTTPS_PROXY", "NO_PROXY"
	// imageHostsKey has the value of that flag.
	imageHostsKey = "allowed-image-hosts"
	// noProxy ends the use of a proxy, since an empty value keeps it.
	noProxy = "none"
	// keepInterval is how soon a change to the credentials file is kept.
	keepInterval = 5 * time.Second
)

// restoreSettings keeps the settings that the manager was given, and takes the others from an earlier start.
func (o *Options) restoreSettings(ctx stdcontext.Context, restConfig *rest.Config) error {
	if !o.keepSettings {
		return nil
	}
	// Go reads the proxy's variables once, at the first request that might need them.
	direct := rest.CopyConfig(restConfig)
	if direct.Proxy == nil {
		direct.Proxy = http.ProxyURL(nil)
	}
	api, err := client.New(direct, client.Options{})
	if err != nil {
		return err
	}
	kept, err := keep(ctx, api, o.givenSettings())
	if err != nil {
		return fmt.Errorf("keeping the settings in Secret %s/%s: %w", ownNamespace(), credentials.KeptSecret, err)
	}
	o.skipVerifyByDefault = new(string(kept[credentials.KeptSkipVerifyKey]) == "true")
	o.imageHosts = []string{cmp.Or(o.givenImageHosts(), string(kept[imageHostsKey]))}
	o.hostedLists.restore(kept)
	switch proxy := string(kept[proxyVariable]); {
	case proxy == "":
		return nil
	case strings.EqualFold(proxy, noProxy):
		return os.Unsetenv(proxyVariable)
	default:
		return errors.Join(os.Setenv(proxyVariable, proxy), os.Setenv(bypassVariable, string(kept[bypassVariable])))
	}
}

func (o *Options) givenSettings() map[string][]byte {
	given := o.givenAccount()
	if proxy := strings.TrimSpace(os.Getenv(proxyVariable)); proxy != "" {
		given[proxyVariable], given[bypassVariable] = []byte(proxy), []byte(os.Getenv(bypassVariable))
	}
	if _, err := o.allowedImageHosts(); err == nil && o.givenImageHosts() != "" {
		given[imageHostsKey] = []byte(o.givenImageHosts())
	}
	maps.Copy(given, o.hostedLists.given())
	if o.skipVerifyByDefault != nil {
		given[credentials.KeptSkipVerifyKey] = strconv.AppendBool(nil, *o.skipVerifyByDefault)
	}
	return given
}

// givenAccount includes a file that the operator has emptied, so that the account does not come back.
func (o *Options) givenAccount() map[string][]byte {
	text, err := os.ReadFile(o.credentialsFile)
	if _, parseErr := credentials.Parse(text, ""); err != nil || errors.Is(parseErr, credentials.ErrUnset) {
		return map[string][]byte{}
	}
	return map[string][]byte{credentials.KeptFileKey: text}
}

// addAccountKeeper follows the credentials file, which changes without a restart.
func (o *Options) addAccountKeeper(mgr manager.Manager) error {
	if !o.keepSettings {
		return nil
	}
	return mgr.Add(manager.RunnableFunc(func(ctx stdcontext.Context) error {
		wait.UntilWithContext(ctx, func(ctx stdcontext.Context) {
			if _, err := keep(ctx, mgr.GetClient(), o.givenAccount()); err != nil && ctx.Err() == nil {
				mgr.GetLogger().Error(err, "Cannot keep the manager's account for the next upgrade", "Secret", credentials.KeptSecret)
			}
		}, keepInterval)
		return nil
	}))
}

// keep stores the given values, and returns all that are kept. With none it makes no Secret, which would be in the way of a restore.
func keep(ctx stdcontext.Context, api client.Client, given map[string][]byte) (map[string][]byte, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace(), Name: credentials.KeptSecret}}
	if len(given) == 0 {
		err := api.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		return secret.Data, client.IgnoreNotFound(err)
	}
	err := retry.OnError(retry.DefaultBackoff, apierrors.IsAlreadyExists, func() error {
		_, err := controllerutil.CreateOrPatch(ctx, api, secret, func() error {
			metav1.SetMetaDataLabel(&secret.ObjectMeta, infrav1.CredentialsLabel, "true") // It brings the Secret into the cache.
			if secret.Data == nil {
				secret.Data = map[string][]byte{}
			}
			maps.Copy(secret.Data, given)
			return nil
		})
		return err
	})
	return secret.Data, err
}
