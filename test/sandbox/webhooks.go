package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const injectCAAnnotation = "cert-manager.io/inject-ca-from"

// serveWebhooks does the work of cert-manager and of the Service: it issues the
// provider's Certificate, and points the webhooks that ask for its CA at the process.
func (p *pod) serveWebhooks(ctx context.Context) error {
	certificate, ca, err := p.issueCertificate(ctx)
	if err != nil {
		return err
	}
	api, ours := p.sandbox.Client, client.MatchingLabels{clusterv1.ProviderNameLabel: p.provider()}
	var validating admissionregistrationv1.ValidatingWebhookConfigurationList
	var mutating admissionregistrationv1.MutatingWebhookConfigurationList
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := errors.Join(api.List(ctx, &validating, ours), api.List(ctx, &mutating, ours), api.List(ctx, &crds, ours)); err != nil {
		return err
	}
	if len(validating.Items) == 0 {
		return errors.New("its webhooks are not installed yet") // They come last.
	}
	var failures []error
	save := func(object client.Object) {
		if object.GetAnnotations()[injectCAAnnotation] == certificate {
			failures = append(failures, api.Update(ctx, object))
		}
	}
	for _, hooks := range validating.Items {
		for i := range hooks.Webhooks {
			p.redirect(&hooks.Webhooks[i].ClientConfig, ca)
		}
		save(&hooks)
	}
	for _, hooks := range mutating.Items {
		for i := range hooks.Webhooks {
			p.redirect(&hooks.Webhooks[i].ClientConfig, ca)
		}
		save(&hooks)
	}
	for _, crd := range crds.Items {
		if conversion := crd.Spec.Conversion; conversion != nil && conversion.Webhook != nil {
			conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: p.webhookURL("/convert"), CABundle: ca}
			save(&crd)
		}
	}
	return errors.Join(failures...)
}

func (p *pod) webhookURL(path string) *string {
	return new(fmt.Sprintf("https://127.0.0.1:%d%s", p.webhookPort, path))
}

func (p *pod) redirect(target *admissionregistrationv1.WebhookClientConfig, ca []byte) {
	var path string
	if target.Service != nil {
		path = ptr.Deref(target.Service.Path, "")
	} else { // It points at an earlier process.
		path = (*target.URL)[strings.LastIndex(*target.URL, "/"):]
	}
	*target = admissionregistrationv1.WebhookClientConfig{URL: p.webhookURL(path), CABundle: ca}
}

// issueCertificate fills the Secret of the provider's Certificate, and returns that Certificate's namespace/name and CA.
func (p *pod) issueCertificate(ctx context.Context) (name string, ca []byte, _ error) {
	// cert-manager's Go types are not among our dependencies.
	certificates := &unstructured.UnstructuredList{}
	certificates.SetGroupVersionKind(schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: "CertificateList"})
	if err := p.sandbox.Client.List(ctx, certificates, client.InNamespace(p.deployment.Namespace)); err != nil || len(certificates.Items) == 0 {
		return "", nil, errors.Join(errors.New("its Certificate is not installed yet"), err)
	}
	certificate := &certificates.Items[0]
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.deployment.Namespace}}
	secret.Name, _, _ = unstructured.NestedString(certificate.Object, "spec", "secretName")
	_, err := controllerutil.CreateOrUpdate(ctx, p.sandbox.Client, secret, func() error {
		if secret.Data != nil {
			return nil
		}
		chain, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		secret.Data = map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key}
		return err
	})
	return client.ObjectKeyFromObject(certificate).String(), secret.Data[corev1.TLSCertKey], err
}
