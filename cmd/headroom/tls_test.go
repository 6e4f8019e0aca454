package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/util/cert"

	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/servertest"
)

const token = "a-token-of-an-admin-of-tests"

func save(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.WriteFile(path+".new", content, 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
	return path
}

// issue writes a certificate with its own new authority in the same file.
func issue(t *testing.T, dir string) (certFile, keyFile string, roots *x509.CertPool) {
	t.Helper()
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"headroom.example"})
	if err != nil {
		t.Fatal(err)
	}
	roots = x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return save(t, dir, "tls.crt", certPEM), save(t, dir, "tls.key", keyPEM), roots
}

func startSecure(t *testing.T, dir string) *servertest.Server {
	t.Helper()
	opts := servertest.Options(t)
	opts.TLSCertFile, opts.TLSKeyFile, _ = issue(t, dir)
	opts.TokenFile = save(t, dir, "tokens.csv", []byte(token+",adam,admin"))
	return servertest.Start(t, opts)
}

func TestCommandsOverTLS(t *testing.T) {
	dir := t.TempDir()
	s := startSecure(t, dir)
	ca, tokenFile := "--server-ca-file="+s.Options.TLSCertFile, "--server-token-file="+save(t, dir, "token", []byte("\ufeff"+token+"\r\n"))
	ask(t, s, "plan", "create", "always", ca, tokenFile)
	wantMatch(t, ask(t, s, "plan", "list", ca, tokenFile, "--server-name=headroom.example"), "^always ")
	for want, args := range map[string][]string{
		"needs --server-ca-file":        {tokenFile},
		"unknown authority":             {tokenFile, "--server-tls"},
		"not other.example":             {tokenFile, ca, "--server-name=other.example"},
		"(?s)needs a token.*token-file": {ca},
		"token is wrong":                {ca, "--server-token-file=" + save(t, dir, "wrong", []byte("wrong"))},
		"token-file: .* it is empty":    {ca, "--server-token-file=" + save(t, dir, "empty", nil)},
		"ca-file: .* no PEM":            {tokenFile, "--server-ca-file=" + s.Options.TokenFile},
	} {
		_, _, err := run(t, append([]string{"nodes", "--server", s.Options.GRPCListen}, args...)...)
		if err == nil {
			t.Fatalf("%v: no error", args)
		}
		wantMatch(t, err.Error(), want)
	}
}

func TestCertificatesAreReplacedWithoutARestart(t *testing.T) {
	dir := t.TempDir()
	s := startSecure(t, dir)
	// It has read the old authority, and not yet connected.
	client, err := sdk.New(sdk.Options{Servers: []string{s.Options.GRPCListen}, Credentials: sdk.Credentials{CAFile: s.Options.TLSCertFile, Token: token}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_, _, roots := issue(t, dir)
	browser := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	defer browser.CloseIdleConnections()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+s.Options.HTTPListen+"/metrics", nil)
	req.Header.Set("Authorization", "Bearer "+token)
	var body []byte
	servertest.Eventually(t, "the new certificate over HTTP", func() bool {
		resp, err := browser.Do(req)
		if err == nil {
			defer resp.Body.Close()
			body, err = io.ReadAll(resp.Body)
		}
		return err == nil
	})
	wantMatch(t, string(body), `^headroom_certificate_expiry_timestamp_seconds \d`)
	servertest.Eventually(t, "the new certificate over gRPC", func() bool {
		_, err := client.GetServerInfo(t.Context(), &headroomv1.GetServerInfoRequest{})
		return err == nil
	})
}
