package certtoken

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, 3, 11, 12, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// issue makes a certificate that holds for a day. Without an issuer, it is that of a root.
func issue(issuer *tls.Certificate, key crypto.Signer, usage ...x509.ExtKeyUsage) *tls.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "pat"}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour), ExtKeyUsage: usage,
	}
	if issuer == nil {
		template.Subject.CommonName = "cluster"
		template.IsCA, template.BasicConstraintsValid = true, true
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, Leaf: must(x509.ParseCertificate(der)), PrivateKey: key}
}

func TestOnlyTheHolderOfAClientsKeySignsIn(t *testing.T) {
	cluster, roots := issue(nil, newKey()), x509.NewCertPool()
	roots.AddCert(cluster.Leaf)
	const client = x509.ExtKeyUsageClientAuth
	for _, key := range []crypto.Signer{newKey(), must(rsa.GenerateKey(rand.Reader, 2048)), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))} {
		token := must(Sign(issue(cluster, key, client), now))
		if signer, err := Verify(token, roots, now); err != nil || signer.Subject.CommonName != "pat" || !Is(token) {
			t.Errorf("with a %T: %v", key, err)
		}
	}

	own := issue(cluster, newKey(), client)
	old, fresh := strings.Split(must(Sign(own, now.Add(-Lifetime))), "."), strings.Split(must(Sign(own, now)), ".")
	for name, token := range map[string]string{
		"another key":              must(Sign(&tls.Certificate{Certificate: own.Certificate, PrivateKey: newKey()}, now)),
		"another cluster":          must(Sign(issue(issue(nil, newKey()), newKey(), client), now)),
		"a server's certificate":   must(Sign(issue(cluster, newKey(), x509.ExtKeyUsageServerAuth), now)),
		"an expired token":         strings.Join(old, "."),
		"a later expiry put in":    prefix + fresh[1] + "." + old[2],
		"an expiry far in advance": must(Sign(own, now.Add(time.Hour))),
		"no signature":             prefix + fresh[1],
		"no claim":                 prefix + "e30.",
	} {
		if signer, err := Verify(token, roots, now); err == nil || signer != nil {
			t.Errorf("%s was accepted", name)
		}
	}
	late := now.Add(48 * time.Hour)
	if _, err := Verify(must(Sign(own, late)), roots, late); err == nil {
		t.Error("an expired certificate was accepted")
	}
}
