package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// unverified is for the balancer's own connections to replicas. Judging their certificates is left to the API server.
var unverified = &tls.Config{InsecureSkipVerify: true}

// A twinSigner copies the certificate that a replica serves: same issuer, names, usages and validity, but a key of
// our own, since the replica's never leaves its memory. The API server accepts the twin only if it would the original.
type twinSigner struct {
	secrets corev1client.SecretInterface

	mu sync.Mutex
	// authorities keeps every CA seen, because the Secret forgets the key of one that was rotated out.
	authorities []tls.Certificate
}

func (s *twinSigner) twinOf(ctx context.Context, address string) (*tls.Certificate, error) {
	conn, err := (&tls.Dialer{Config: unverified}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	original := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]

	ca, err := s.issuerOf(ctx, original)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, original, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

func (s *twinSigner) issuerOf(ctx context.Context, cert *x509.Certificate) (tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ca := range s.authorities {
		if cert.CheckSignatureFrom(ca.Leaf) == nil {
			return ca, nil
		}
	}
	secret, err := s.secrets.Get(ctx, Name+"-ca", metav1.GetOptions{})
	if err != nil {
		return tls.Certificate{}, err
	}
	ca, err := tls.X509KeyPair(secret.Data["ca.crt"], secret.Data["ca.key"])
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := cert.CheckSignatureFrom(ca.Leaf); err != nil {
		return tls.Certificate{}, fmt.Errorf("the CA in Secret %s did not sign the replica's certificate: %w", secret.Name, err)
	}
	s.authorities = append(s.authorities, ca)
	return ca, nil
}
