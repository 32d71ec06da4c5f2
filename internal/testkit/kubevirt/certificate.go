package kubevirt

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const commonName = "virt-api." + Namespace + ".svc"

// One self-signed certificate serves KubeVirt's programs, and identifies the API server to virt-api.
type certificate struct {
	dir, file, keyFile string
	pem                []byte
}

func newCertificate() (*certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: []string{commonName},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	// The API server needs the files before the sandbox has a directory.
	dir, err := os.MkdirTemp("", "kubevirt-certificate")
	if err != nil {
		return nil, err
	}
	c := &certificate{
		dir: dir, file: filepath.Join(dir, "tls.crt"), keyFile: filepath.Join(dir, "tls.key"),
		pem: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
	}
	return c, errors.Join(os.WriteFile(c.file, c.pem, 0o600), os.WriteFile(c.keyFile, keyPEM, 0o600))
}
