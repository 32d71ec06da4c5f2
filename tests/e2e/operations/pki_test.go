package operations_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const serviceHost = sandbox.Name + "." + sandbox.Namespace + ".svc"

// A pair is a certificate and its key, in PEM.
type pair struct{ cert, key []byte }

func (p pair) parsed() tls.Certificate { return must.Value(tls.X509KeyPair(p.cert, p.key)) }

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// newPair signs a template with an issuer, or without one with its own key.
func newPair(template *x509.Certificate, issuer *pair) pair {
	key := must.Value(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore = time.Unix(0, 0)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if issuer != nil {
		signer = issuer.parsed()
	}
	return pair{
		cert: encode("CERTIFICATE", must.Value(x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey))),
		key:  encode("PRIVATE KEY", must.Value(x509.MarshalPKCS8PrivateKey(key))),
	}
}

func newCA() pair {
	return newPair(&x509.Certificate{
		Subject: pkix.Name{CommonName: "provider"}, NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
}

func (p pair) issue() pair {
	return newPair(&x509.Certificate{DNSNames: []string{serviceHost}, NotAfter: time.Now().AddDate(0, 1, 0)}, &p)
}

// expiring returns the same CA with another end of validity.
func (p pair) expiring(at time.Time) pair {
	ca := p.parsed()
	ca.Leaf.NotAfter = at
	p.cert = encode("CERTIFICATE", must.Value(x509.CreateCertificate(rand.Reader, ca.Leaf, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)))
	return p
}

// handshake verifies a replica as an API server would on a new connection, and returns its certificate.
func handshake(ctx context.Context, replica *sandbox.Replica, bundle []byte) ([]byte, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: serviceHost}}
	conn, err := dialer.DialContext(ctx, "tcp", replica.Address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", replica, err)
	}
	defer conn.Close()
	return encode("CERTIFICATE", conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Raw), nil
}

func (s site) allServeUnder(ctx context.Context, bundle []byte) error {
	for _, replica := range s.addon.Replicas {
		if _, err := handshake(ctx, replica, bundle); err != nil {
			return err
		}
	}
	return nil
}

// configurations returns both webhook configurations, and a pointer to each caBundle in them.
func (s site) configurations(ctx context.Context) (objects []client.Object, bundles []*[]byte) {
	var validating registrationv1.ValidatingWebhookConfiguration
	var mutating registrationv1.MutatingWebhookConfiguration
	for name, obj := range map[string]client.Object{sandbox.Name: &validating, "zz-" + sandbox.Name: &mutating} {
		objects = append(objects, must.Value(obj, s.Client.Get(ctx, client.ObjectKey{Name: name}, obj)))
	}
	for i := range validating.Webhooks {
		bundles = append(bundles, &validating.Webhooks[i].ClientConfig.CABundle)
	}
	for i := range mutating.Webhooks {
		bundles = append(bundles, &mutating.Webhooks[i].ClientConfig.CABundle)
	}
	return objects, bundles
}

func (s site) bundlesAre(ctx context.Context, want []byte) error {
	_, bundles := s.configurations(ctx)
	for i, bundle := range bundles {
		if string(*bundle) != string(want) {
			return fmt.Errorf("webhook %d has the caBundle\n%s\nwant\n%s", i, *bundle, want)
		}
	}
	return nil
}

func (s site) setBundles(t *testing.T, bundle []byte) {
	t.Helper()
	must.Succeed(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		objects, bundles := s.configurations(t.Context())
		for _, each := range bundles {
			*each = bundle
		}
		for _, obj := range objects {
			if err := s.Client.Update(t.Context(), obj); err != nil {
				return err
			}
		}
		return nil
	}))
}
