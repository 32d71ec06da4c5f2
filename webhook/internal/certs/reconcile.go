package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// settleTime is how long every API server gets to load a new bundle
	// before a replica depends on it.
	settleTime = 30 * time.Second
	// overlapTime is how long every replica gets to leave a previous CA.
	overlapTime = 5 * time.Minute
)

// reconcile moves trust one way: Secret, then caBundle, then serving certificate.
func (s *selfManaged) reconcile(ctx context.Context) error {
	// Read the configurations before the Secret. Our patch is conditional on
	// this read, so it can only replace a bundle that came from the Secret we
	// are about to see or from an older one: a slow replica never undoes a rotation.
	configs, err := readConfigurations(ctx, s.client)
	if err != nil {
		return err
	}
	secret, err := s.client.CoreV1().Secrets(s.namespace).Get(ctx, secretName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && len(configs) == 0 && s.serving.Load() != nil:
		// The add-on is being removed; leave nothing new behind.
		return nil
	case apierrors.IsNotFound(err):
		secret = nil
	case err != nil:
		return fmt.Errorf("read Secret %s: %w", secretName, err)
	}

	ring, secretErr := s.maintainSecret(ctx, secret, publishedCAs(configs))
	if ring == nil {
		return secretErr
	}
	if err := s.publish(ctx, configs, ring.bundle()); err != nil {
		return errors.Join(secretErr, err)
	}
	return errors.Join(secretErr, s.adopt(ring))
}

// maintainSecret returns the keyring that is stored once it is done, or nil if
// that is not known to be safe to publish. It can return both a keyring and an error.
func (s *selfManaged) maintainSecret(ctx context.Context, secret *corev1.Secret, published []*x509.Certificate) (*keyring, error) {
	now := s.now()
	stored, unusable := keyring{}, errors.New("the Secret does not exist")
	if secret != nil {
		stored, unusable = readKeyring(secret.Data, s.host(), now)
	}

	ring, reason := stored, "previous CAs changed"
	if unusable != nil || now.Add(renewBefore).After(stored.current.cert.NotAfter) {
		var err error
		if ring.current, err = newAuthority(now); err != nil {
			return nil, err
		}
		if unusable != nil {
			reason = unusable.Error()
		} else {
			reason = "the CA is due for renewal"
			ring.keepTrusting(stored.current.cert, now)
		}
	} else if s.publishedFor(stored.bundle(), overlapTime) {
		ring.previous = nil
	}

	inUse := s.signersInUse(ring.current.cert, published, now)
	for _, cert := range inUse {
		ring.keepTrusting(cert, now)
	}
	if unusable == nil && bytes.Equal(ring.bundle(), stored.bundle()) {
		return &stored, nil
	}

	if err := ring.save(ctx, s.client.CoreV1().Secrets(s.namespace), secret); err != nil {
		// A Secret that cannot be written, say because another webhook is
		// down, must not keep a replica from starting under a good CA.
		untrusted := func(cert *x509.Certificate) bool { return !stored.trusts(cert) }
		if unusable == nil && !lostRace(err) && !slices.ContainsFunc(inUse, untrusted) {
			return &stored, err
		}
		return nil, err
	}
	s.log.Info("Wrote the CA Secret", "reason", reason, "ca", ring.current.cert.Subject.CommonName, "previousCAs", len(ring.previous))
	return &ring, nil
}

// signersInUse lists the valid CAs that replicas may be serving under, even if
// the Secret has lost them.
func (s *selfManaged) signersInUse(current *x509.Certificate, published []*x509.Certificate, now time.Time) []*x509.Certificate {
	var signers []*x509.Certificate
	if own := s.serving.Load(); own != nil {
		signers = append(signers, own.signer)
	}
	// Until the current CA is published, the bundles are the only record of
	// what the other replicas use.
	if !slices.ContainsFunc(published, current.Equal) {
		for _, cert := range published {
			if generatedByUs(cert) {
				signers = append(signers, cert)
			}
		}
	}
	return slices.DeleteFunc(signers, func(cert *x509.Certificate) bool { return checkValidity(cert, now) != nil })
}

func (s *selfManaged) publish(ctx context.Context, configs []configuration, bundle []byte) error {
	var errs []error
	for _, config := range configs {
		changed, err := config.publish(ctx, bundle)
		errs = append(errs, err)
		if changed {
			s.log.Info("Patched the caBundle", "configuration", config.meta.Name)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if !bytes.Equal(s.published, bundle) {
		s.published, s.publishedAt = bundle, s.uptime()
	}
	return nil
}

func (s *selfManaged) publishedFor(bundle []byte, d time.Duration) bool {
	return bytes.Equal(s.published, bundle) && s.uptime()-s.publishedAt >= d
}

// adopt starts to serve under the current CA of a published keyring.
func (s *selfManaged) adopt(ring *keyring) error {
	now, own := s.now(), s.serving.Load()
	if own != nil && own.signer.Equal(ring.current.cert) {
		return nil
	}
	// Waiting helps only while requests can succeed under a previous CA: ours,
	// or for a replica that has just started, that of its peers.
	valid := func(cert *x509.Certificate) bool { return checkValidity(cert, now) == nil }
	canWait := slices.ContainsFunc(ring.previous, valid) && (own == nil || valid(own.signer))
	if canWait && !s.publishedFor(ring.bundle(), settleTime) {
		return nil
	}
	pair, err := ring.current.issue(s.host(), now)
	if err != nil {
		return err
	}
	s.serving.Store(&serving{pair: pair, signer: ring.current.cert})
	s.log.Info("Serving a new certificate", "ca", ring.current.cert.Subject.CommonName, "notAfter", pair.Leaf.NotAfter)
	return nil
}
