package doctor

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// expiryNotice is shorter than the 30 days at which cert-manager renews by default.
const expiryNotice = 14 * 24 * time.Hour

func (e *examination) certificateRemedy() string {
	return "the replicas, or the certificate provider, should mend this by themselves; see why they do not: " + e.logs()
}

func (e *examination) caBundle(ctx context.Context) error {
	host := name + "." + e.namespace + ".svc"
	if e.Address != "" {
		if err := e.fetchCertificate(ctx, host); err != nil {
			e.report(Unknown, "check --webhook-address, and the port-forward behind it", "no certificate could be fetched from %s: %v", e.Address, err)
		}
	}
	for _, h := range e.hooks {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(h.client.CABundle) {
			e.report(Fail, e.certificateRemedy(), "the caBundle of webhook %s holds no certificate", h.name)
			continue
		}
		if len(e.served) > 0 {
			intermediates := x509.NewCertPool()
			for _, certificate := range e.served[1:] {
				intermediates.AddCert(certificate)
			}
			if _, err := e.served[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: intermediates, CurrentTime: e.Now}); err != nil {
				e.report(Fail, e.certificateRemedy(), "the caBundle of webhook %s does not verify the served certificate: %v", h.name, err)
			}
		} else if !bytes.Equal(h.client.CABundle, e.hooks[0].client.CABundle) {
			// The canary vouches only for the validating webhook, and the mutating ones fail unseen.
			e.report(Fail, e.certificateRemedy(), "the caBundle of webhook %s differs from that of %s", h.name, e.hooks[0].name)
		}
	}
	switch {
	case strings.Contains(e.callFailure, "x509:"):
		_, why, _ := strings.Cut(e.callFailure, "x509:")
		e.report(Fail, e.certificateRemedy(), "the API server does not trust the served certificate: x509:%s", why)
	case len(e.served) > 0:
		e.otherwise("every caBundle verifies the certificate served at %s", e.Address)
	case e.answered:
		e.otherwise("the API server verified the served certificate against the caBundle")
	default:
		e.report(Unknown, fmt.Sprintf("run kubectl -n %s port-forward service/%s 9443, and doctor with --webhook-address localhost:9443", e.namespace, name),
			"the served certificate was not seen")
	}
	return nil
}

func (e *examination) fetchCertificate(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// Nothing is sent. The certificate is verified afterwards, against each bundle.
	dialer := tls.Dialer{Config: &tls.Config{ServerName: host, InsecureSkipVerify: true}}
	connection, err := dialer.DialContext(ctx, "tcp", e.Address)
	if err != nil {
		return err
	}
	defer connection.Close()
	e.served = connection.(*tls.Conn).ConnectionState().PeerCertificates
	return nil
}

func (e *examination) expiry(context.Context) error {
	var first *x509.Certificate
	what := "the CA"
	for _, h := range e.hooks {
		// During a rotation the bundle also has the CA that is on its way out.
		if bundle, err := certutil.ParseCertsPEM(h.client.CABundle); err == nil {
			newest := slices.MaxFunc(bundle, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
			if first == nil || newest.NotAfter.Before(first.NotAfter) {
				first = newest
			}
		}
	}
	if len(e.served) > 0 && (first == nil || e.served[0].NotAfter.Before(first.NotAfter)) {
		first, what = e.served[0], "the served certificate"
	}
	if first == nil {
		e.report(Unknown, "mend the caBundle first", "there is no certificate to look at")
		return nil
	}
	switch date := first.NotAfter.UTC().Format(time.DateOnly); {
	case e.Now.After(first.NotAfter):
		e.report(Fail, e.certificateRemedy(), "%s expired on %s", what, date)
	case e.Now.Add(expiryNotice).After(first.NotAfter):
		e.report(Warn, e.certificateRemedy(), "%s expires on %s, and should have been renewed by now", what, date)
	default:
		e.report(OK, "", "%s is valid until %s", what, date)
	}
	return nil
}
