package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/access"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/credentials"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/management"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/manifest"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere"
	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/vsphere/inspect"
)

// expiryNotice is how long before its end a certificate gets a warning.
const expiryNotice = 30 * 24 * time.Hour

// session is one account on one vCenter.
type session struct {
	*vsphere.ReadOnlySession // nil if the login failed
	err                      error
	target                   vsphere.Target
	// privileges are those that the machines of this account need.
	privileges []inspect.Privilege
	// fastClones means that some of them have fastClone.
	fastClones bool
}

// sessions tries each account on each vCenter once.
type sessions struct {
	pool *vsphere.Pool
	all  []*session
}

// logIn also reports whether this was the first try.
func (s *sessions) logIn(ctx context.Context, target vsphere.Target, account credentials.Account) (_ *session, first bool) {
	target.Username, target.Password = account.Username, account.Password
	if at := slices.IndexFunc(s.all, func(other *session) bool { return other.target == target }); at >= 0 {
		return s.all[at], false
	}
	opened, err := s.pool.OpenReadOnly(ctx, target)
	added := &session{ReadOnlySession: opened, err: err, target: target}
	s.all = append(s.all, added)
	return added, true
}

func (s *sessions) logOut(ctx context.Context) {
	for _, session := range s.all {
		if session.err == nil {
			session.Close(ctx)
		}
	}
}

// manifestLogins checks certificates and accounts for the objects of a manifest.
type manifestLogins struct {
	scope
	managerNamespace string
	sessions         *sessions
	trusted          map[vsphere.Target]bool
}

func (l manifestLogins) sessionFor(ctx context.Context, user client.Object, to access.Access) *session {
	target := to.Target(false)
	if _, checked := l.trusted[target]; !checked {
		l.trusted[target] = l.checkCertificate(ctx, target)
	}
	account, origin, err := l.accountOf(ctx, user, to)
	if errors.Is(err, errWithheld) || errors.Is(err, management.ErrUnconfirmed) {
		l.add(Unchecked, CheckLogin, target.Server, "%v", err)
		return nil
	}
	if err != nil {
		l.add(Problem, CheckLogin, target.Server, "%v", err)
		return nil
	}
	if !l.trusted[target] {
		l.add(Unchecked, CheckLogin, target.Server, "no password was sent, since the server is not verified")
		return nil
	}
	session, first := l.sessions.logIn(ctx, target, account)
	if first && session.err != nil {
		l.add(Problem, CheckLogin, target.Server, "%v (the account is from %s)", session.err, origin)
	} else if first {
		l.add(OK, CheckLogin, target.Server, "logged in to vCenter %s as %s, from %s", session.Version, account.Username, origin)
	}
	if session.err != nil {
		return nil
	}
	return session
}

// checkCertificate reports whether a password may go to the server.
func (l manifestLogins) checkCertificate(ctx context.Context, target vsphere.Target) bool {
	cert, err := vsphere.Handshake(ctx, target)
	if cert == nil {
		l.add(Problem, CheckCertificate, target.Server, "%v", err)
		return false
	}
	thumbprints := fmt.Sprintf("SHA-256 %s\nSHA-1 %s", cert.SHA256, cert.SHA1)
	switch day := cert.Expires.Format(time.DateOnly); {
	case err != nil:
		l.add(Problem, CheckCertificate, target.Server, "%v\n%s", err, thumbprints)
	case target.Unverified:
		l.add(Warning, CheckCertificate, target.Server, "insecureSkipTLSVerify is set, so it is not checked: set thumbprint instead\n%s", thumbprints)
	case time.Until(cert.Expires) < expiryNotice:
		l.add(Warning, CheckCertificate, target.Server, "it is trusted, but valid only until %s: add the next one to thumbprints before it is renewed\n%s", day, thumbprints)
	default:
		l.add(OK, CheckCertificate, target.Server, "it is trusted, and valid until %s\n%s", day, thumbprints)
	}
	return err == nil
}

// accountOf also says where the account is from.
func (l manifestLogins) accountOf(ctx context.Context, user client.Object, to access.Access) (_ credentials.Account, origin string, _ error) {
	lack := "identityRef is not set"
	if ref := to.Identity; ref.Name != "" {
		secret, missing := l.secretOf(user, ref)
		if secret != nil && ref.Kind != infrav1.VSphereClusterIdentityKind {
			return accountIn(secret)
		}
		if secret != nil {
			account, origin, err := accountIn(secret)
			return account, origin, cmp.Or(err, l.live.checkOwnAccount(ctx, l.managerNamespace, to.Server))
		}
		if account, err := l.liveAccount(ctx, user, to); !errors.Is(err, errNotLive) {
			return account, missing + " in the management cluster", err
		}
		lack = missing + " " + l.absent()
	}
	account, err := credentials.FromEnvironment()
	if err != nil {
		return account, "", fmt.Errorf("%s, and %w", lack, err)
	}
	return account, fmt.Sprintf("%s, since %s", credentials.EnvironmentNames, lack), l.live.checkOwnAccount(ctx, l.managerNamespace, to.Server)
}

func (l manifestLogins) liveAccount(ctx context.Context, user client.Object, to access.Access) (credentials.Account, error) {
	if l.live == nil {
		return credentials.Account{}, errNotLive
	}
	var identity *infrav1.VSphereClusterIdentity
	if to.Identity.Kind == infrav1.VSphereClusterIdentityKind {
		identity = manifest.Find[*infrav1.VSphereClusterIdentity](l.manifest, "", to.Identity.Name)
	}
	return l.live.account(ctx, l.managerNamespace, l.live.namespaceOf(user), to, identity)
}

// secretOf returns the Secret, or else names the object that the manifest lacks.
func (l manifestLogins) secretOf(user client.Object, ref infrav1.VSphereIdentityReference) (_ *corev1.Secret, missing string) {
	namespace, name := user.GetNamespace(), ref.Name
	if ref.Kind == infrav1.VSphereClusterIdentityKind {
		identity := manifest.Find[*infrav1.VSphereClusterIdentity](l.manifest, "", ref.Name)
		if identity == nil {
			return nil, "VSphereClusterIdentity " + ref.Name
		}
		l.checkAllowed(identity, namespace)
		namespace, name = l.managerNamespace, identity.Spec.SecretName
	}
	return manifest.Find[*corev1.Secret](l.manifest, namespace, name), "Secret " + strings.TrimPrefix(namespace+"/"+name, "/")
}

var unfilled = regexp.MustCompile(`^\$\{VSPHERE_(ADDONS_)?(USERNAME|PASSWORD)\b.*\}$`)

func accountIn(secret *corev1.Secret) (_ credentials.Account, origin string, _ error) {
	account, err := credentials.FromSecret(secret)
	if unfilled.MatchString(account.Username) || unfilled.MatchString(account.Password) {
		err = fmt.Errorf("%s still has the variable for its user name or password, which clusterctl generate fills in", manifest.Name(secret))
	}
	return account, manifest.Name(secret), err
}

// checkAllowed checks allowedNamespaces as far as the namespace's labels are known.
func (l manifestLogins) checkAllowed(identity *infrav1.VSphereClusterIdentity, name string) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	given := manifest.Find[*corev1.Namespace](l.manifest, "", name)
	if given != nil {
		namespace = given.DeepCopy()
	}
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, name) // The API server adds it.
	switch err := credentials.CheckAllowed(identity, namespace); {
	case err == nil:
	case given != nil || identity.Spec.AllowedNamespaces == nil:
		l.add(Problem, CheckLogin, manifest.Name(identity), "%v", err)
	default:
		l.add(Unchecked, CheckLogin, manifest.Name(identity), "it is not known whether allowedNamespaces selects namespace %q, whose labels are not in the manifest", name)
	}
}
