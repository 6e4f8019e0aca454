// Package certtoken lets someone whom Kubernetes knows by a client certificate sign in to Headroom, without giving the key away.
//
// A token is "x509.CLAIM.SIGNATURE", both in base64 for URLs. The claim is JSON with the certificates and an expiry, and is signed with
// the certificate's key. It is of no use at the API server. Unlike a TLS handshake it passes through the gateway, and holds at every replica.
package certtoken

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

const (
	prefix = "x509."
	// purpose is signed with the claim, so that no signature that the key makes for something else can pass for a token's.
	purpose = "headroom.dev sign-in\x00"
	// Lifetime is how long a token holds.
	Lifetime = time.Hour
	// skew allows for a client whose clock is ahead.
	skew = 10 * time.Minute
)

type claim struct {
	// Chain starts with the signer's certificate.
	Chain   [][]byte  `json:"chain"`
	Expires time.Time `json:"expires"`
}

var (
	encoding = base64.RawURLEncoding
	// algorithms are those that Sign uses, by the kind of key.
	algorithms = map[x509.PublicKeyAlgorithm]x509.SignatureAlgorithm{
		x509.RSA: x509.SHA256WithRSA, x509.ECDSA: x509.ECDSAWithSHA256, x509.Ed25519: x509.PureEd25519,
	}
)

// Is reports whether a token claims to be one of these.
func Is(token string) bool { return strings.HasPrefix(token, prefix) }

// Sign makes a token.
func Sign(certificate *tls.Certificate, now time.Time) (string, error) {
	signer, ok := certificate.PrivateKey.(crypto.Signer)
	if !ok {
		return "", errors.New("the certificate's key cannot sign")
	}
	text, err := json.Marshal(claim{Chain: certificate.Certificate, Expires: now.Add(Lifetime)})
	if err != nil {
		return "", err
	}
	hash := crypto.SHA256
	if _, ok := signer.Public().(ed25519.PublicKey); ok {
		hash = 0
	}
	signature, err := crypto.SignMessage(signer, rand.Reader, append([]byte(purpose), text...), hash)
	if err != nil {
		return "", err
	}
	return prefix + encoding.EncodeToString(text) + "." + encoding.EncodeToString(signature), nil
}

// Verify gives the certificate of a token's signer, if one of the roots has issued it for a client and neither has expired.
func Verify(token string, roots *x509.CertPool, now time.Time) (*x509.Certificate, error) {
	encodedText, encodedSignature, _ := strings.Cut(strings.TrimPrefix(token, prefix), ".")
	text, textErr := encoding.DecodeString(encodedText)
	signature, signatureErr := encoding.DecodeString(encodedSignature)
	var c claim
	if errors.Join(textErr, signatureErr, json.Unmarshal(text, &c)) != nil || len(c.Chain) == 0 {
		return nil, errors.New("it is malformed")
	}
	if !now.Before(c.Expires) || c.Expires.Sub(now) > Lifetime+skew {
		return nil, errors.New("it has expired, or would hold for too long")
	}
	signer, err := c.verifyChain(roots, now)
	if err == nil {
		err = signer.CheckSignature(algorithms[signer.PublicKeyAlgorithm], append([]byte(purpose), text...), signature)
	}
	if err != nil {
		return nil, err
	}
	return signer, nil
}

func (c claim) verifyChain(roots *x509.CertPool, now time.Time) (*x509.Certificate, error) {
	signer, err := x509.ParseCertificate(c.Chain[0])
	if err != nil {
		return nil, err
	}
	intermediates := x509.NewCertPool()
	for _, der := range c.Chain[1:] {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		intermediates.AddCert(certificate)
	}
	_, err = signer.Verify(x509.VerifyOptions{
		Roots: roots, Intermediates: intermediates, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return signer, err
}
