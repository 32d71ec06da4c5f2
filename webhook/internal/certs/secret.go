package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// The Secret's name and keys are stored data: later releases must read them.
const (
	secretName  = "harvester-guardrails-ca"
	certKey     = "ca.crt"
	privateKey  = "ca.key"
	previousKey = "previous.crt"
)

// keyring is the content of the Secret.
type keyring struct {
	// current is nil when the Secret holds no CA that can sign today.
	current *authority
	// previous are CAs that some replica may still be serving under.
	previous []*x509.Certificate
}

// readKeyring returns as much as it can use. The error says why there is no
// current CA.
func readKeyring(data map[string][]byte, host string, now time.Time) (keyring, error) {
	ring := keyring{previous: decodeCertificates(data[previousKey])}
	pair, err := tls.X509KeyPair(data[certKey], data[privateKey])
	if err != nil {
		return ring, fmt.Errorf("read %s and %s: %w", certKey, privateKey, err)
	}
	cert, err := x509.ParseCertificate(pair.Certificate[0])
	if err != nil {
		return ring, fmt.Errorf("read %s: %w", certKey, err)
	}
	ca := &authority{cert: cert, key: pair.PrivateKey}
	if _, err := ca.issue(host, now); err != nil {
		return ring, err
	}
	ring.current = ca
	return ring, nil
}

func (k *keyring) bundle() []byte {
	return append(encodeCertificates(k.current.cert), encodeCertificates(k.previous...)...)
}

func (k *keyring) trusts(cert *x509.Certificate) bool {
	return k.current.cert.Equal(cert) || slices.ContainsFunc(k.previous, cert.Equal)
}

// keepTrusting adds cert to the previous CAs, unless it is of no use any more.
func (k *keyring) keepTrusting(cert *x509.Certificate, now time.Time) {
	if !k.trusts(cert) && checkValidity(cert, now) == nil {
		k.previous = append(slices.Clip(k.previous), cert)
	}
}

// save replaces the Secret as it was read, or creates it if that was nil.
// Either fails when another replica wrote first. Other keys are kept.
func (k *keyring) save(ctx context.Context, secrets corev1client.SecretInterface, read *corev1.Secret) error {
	der, err := x509.MarshalPKCS8PrivateKey(k.current.key)
	if err != nil {
		return fmt.Errorf("encode the CA key: %w", err)
	}
	secret := read.DeepCopy()
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Name:   secretName,
			Labels: map[string]string{"app.kubernetes.io/name": serviceName},
		}}
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[certKey] = encodeCertificates(k.current.cert)
	secret.Data[privateKey] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	secret.Data[previousKey] = encodeCertificates(k.previous...)
	if len(k.previous) == 0 {
		delete(secret.Data, previousKey)
	}
	if read == nil {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("write Secret %s: %w", secretName, err)
	}
	return nil
}
