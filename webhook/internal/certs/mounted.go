package certs

import (
	"crypto/x509"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

type mounted struct {
	*certwatcher.CertWatcher
}

// Mounted serves tls.crt and tls.key from dir and reloads them when they
// change. A pair that does not load leaves the previous one in service.
func Mounted(dir string) (Source, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("load %s and %s from %s: %w", corev1.TLSCertKey, corev1.TLSPrivateKeyKey, dir, err)
	}
	return &mounted{CertWatcher: watcher}, nil
}

func (m *mounted) Ready() error {
	leaf, err := m.leaf()
	if err != nil {
		return err
	}
	return checkValidity(leaf, time.Now())
}

func (m *mounted) NotAfter() time.Time {
	leaf, err := m.leaf()
	if err != nil {
		return time.Time{}
	}
	return leaf.NotAfter
}

func (m *mounted) leaf() (*x509.Certificate, error) {
	pair, err := m.GetCertificate(nil)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(pair.Certificate[0])
}
