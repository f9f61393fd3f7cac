package e2e_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	jose "gopkg.in/go-jose/go-jose.v2"
	"gopkg.in/go-jose/go-jose.v2/jwt"
	"sigs.k8s.io/cluster-api/util/certs"

	infrav1 "github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/apis/v1beta2"
)

// issuer is an OpenID Connect provider on loopback.
type issuer struct {
	*httptest.Server

	key *rsa.PrivateKey
}

// startIssuer serves until the spec ends.
func startIssuer() issuer {
	GinkgoHelper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Expect(err).NotTo(HaveOccurred())
	mux := http.NewServeMux()
	server := httptest.NewTLSServer(mux)
	DeferCleanup(server.Close)
	// A failed write shows as a failed login.
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": server.URL, "jwks_uri": server.URL + "/keys"})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: string(jose.RS256)}}})
	})
	return issuer{server, key}
}

func (i issuer) caBundle() infrav1.CABundle {
	return infrav1.CABundle(certs.EncodeCertPEM(i.Certificate()))
}

// token is for the user ada, of the team ops.
func (i issuer) token(audience, tenant string) string {
	GinkgoHelper()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: i.key}, nil)
	Expect(err).NotTo(HaveOccurred())
	token, err := jwt.Signed(signer).
		Claims(jwt.Claims{Issuer: i.URL, Subject: "1", Audience: jwt.Audience{audience}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}).
		Claims(struct {
			Login  string   `json:"login"`
			Teams  []string `json:"teams"`
			Tenant string   `json:"tenant"`
		}{"ada", []string{"ops"}, tenant}).CompactSerialize()
	Expect(err).NotTo(HaveOccurred())
	return token
}
