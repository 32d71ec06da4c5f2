// Package certs supplies the webhook's serving certificate, either from a CA
// that the replicas manage together or from mounted files.
// docs/certificates.md describes the life cycle and the stored format.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"
)

// Source keeps a serving certificate current. It is safe for concurrent use.
type Source interface {
	// Start blocks until ctx ends. The last certificate stays available
	// afterwards, so a server can drain.
	Start(ctx context.Context) error
	// GetCertificate fits tls.Config.GetCertificate.
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Ready says why API servers might refuse the certificate, or returns nil.
	Ready() error
	// NotAfter is when the certificate expires, or zero while there is none.
	NotAfter() time.Time
}

func checkValidity(cert *x509.Certificate, now time.Time) error {
	if now.Before(cert.NotBefore) || now.After(cert.NotAfter) {
		return fmt.Errorf("certificate %q is valid from %s to %s, but the time is %s", cert.Subject.CommonName,
			cert.NotBefore.Format(time.RFC3339), cert.NotAfter.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	return nil
}
