package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func selfSigned(t *testing.T, notAfter time.Time) (certPEM, keyPEM []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotBefore: epoch, NotAfter: notAfter, DNSNames: []string{host}}
	cert, signErr := sign(template, template, key.Public(), key)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(signErr, err); err != nil {
		t.Fatal(err)
	}
	return encodeCertificates(cert), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// project updates dir as the kubelet updates a Secret volume: by swapping a link.
func project(t *testing.T, dir string, certPEM, keyPEM []byte) {
	t.Helper()
	link := filepath.Join(dir, "..data")
	old, _ := os.Readlink(link)
	data := t.TempDir()
	err := errors.Join(
		os.WriteFile(filepath.Join(data, "tls.crt"), certPEM, 0o600),
		os.WriteFile(filepath.Join(data, "tls.key"), keyPEM, 0o600),
		os.Symlink(data, link+"_tmp"),
		os.Rename(link+"_tmp", link),
		os.RemoveAll(old),
	)
	if old == "" {
		for _, name := range []string{"tls.crt", "tls.key"} {
			err = errors.Join(err, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestMountedReloads(t *testing.T) {
	dir := t.TempDir()
	expired, renewed := time.Now().Add(-time.Hour).Truncate(time.Second), time.Now().Add(time.Hour).Truncate(time.Second)
	oldCert, oldKey := selfSigned(t, expired)
	newCert, newKey := selfSigned(t, renewed)
	project(t, dir, oldCert, oldKey)
	source, err := Mounted(dir)
	if err != nil {
		t.Fatal(err)
	}
	if err := source.Ready(); err == nil || !strings.Contains(err.Error(), "but the time is") {
		t.Errorf("Ready() = %v with an expired certificate", err)
	}

	project(t, dir, newCert, oldKey)
	if err := source.(*mounted).ReadCertificate(); err == nil || !source.NotAfter().Equal(expired) {
		t.Errorf("a mismatched pair gave error %v and expiry %s; want an error and the old pair", err, source.NotAfter())
	}

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := source.Start(t.Context()); err != nil {
			t.Error(err)
		}
	})
	if err := sandbox.Eventually(t.Context(), func(context.Context) error {
		if got := source.NotAfter(); !got.Equal(renewed) {
			project(t, dir, newCert, newKey)
			return fmt.Errorf("the certificate expires at %s, want %s", got, renewed)
		}
		return source.Ready()
	}); err != nil {
		t.Fatal(err)
	}
}

func TestMountedNamesMissingFiles(t *testing.T) {
	dir := t.TempDir()
	if _, err := Mounted(dir); err == nil || !strings.Contains(err.Error(), "load tls.crt and tls.key from "+dir) {
		t.Errorf("got error %v", err)
	}
}
