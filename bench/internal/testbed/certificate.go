package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"
)

// writeCertificate makes a certificate that is its own authority, for servers and clients alike.
func writeCertificate(t testing.TB, dir string) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "testbed"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(NodeIP), net.ParseIP(apiServiceIP)},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	return writeKeyPair(t, dir, certDER, key)
}

// KubeconfigOfPerson returns the path of a kubeconfig with a client certificate, as kubeadm makes for people.
func (c *Cluster) KubeconfigOfPerson(t testing.TB, name, group string) string {
	t.Helper()
	authority, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	check(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{group}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		NotBefore: authority.Leaf.NotBefore, NotAfter: authority.Leaf.NotAfter,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	check(t, err)
	certFile, keyFile := writeKeyPair(t, t.TempDir(), certDER, key)
	return c.kubeconfigWith(t, c.URL(), fmt.Sprintf("client-certificate: %q, client-key: %q", certFile, keyFile))
}

func writeKeyPair(t testing.TB, dir string, certDER []byte, key *ecdsa.PrivateKey) (certFile, keyFile string) {
	t.Helper()
	keyDER, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	write := func(name, kind string, der []byte) string {
		return writeFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("tls.crt", "CERTIFICATE", certDER), write("tls.key", "EC PRIVATE KEY", keyDER)
}
