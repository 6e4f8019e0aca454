package sdk

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"headroom.dev/headroom/internal/browser"
	"headroom.dev/headroom/internal/reload"
)

// Credentials say how a client and the servers know each other. The zero value uses no TLS and no token.
// Files are read again when they change. Errors name the fields by their flags.
type Credentials struct {
	// TLS trusts the system's authorities. CAFile and ServerName imply it, and so does a token for a server off loopback.
	TLS bool
	// CAFile holds the authorities to trust in place of the system's, as PEM.
	CAFile string
	// ServerName is the name in the servers' certificates, if it is not the host of their addresses.
	ServerName string
	// TokenFile holds a bearer token. Token is used without one.
	TokenFile, Token string
}

func (c Credentials) dialOptions(servers []string) (options []grpc.DialOption, err error) {
	if c.TokenFile != "" {
		file, err := reload.New(reload.Secret, c.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("--server-token-file: %w", err)
		}
		options = append(options, grpc.WithPerRPCCredentials(bearer(file.Get)))
	} else if c.Token != "" {
		token, err := reload.Secret([]byte(c.Token))
		if err != nil {
			return nil, fmt.Errorf("the token: %w", err)
		}
		options = append(options, grpc.WithPerRPCCredentials(bearer(func() string { return token })))
	}
	exposed := len(options) > 0 && slices.ContainsFunc(servers, func(s string) bool { return !browser.OnLoopback(s) })
	if !c.TLS && c.CAFile == "" && c.ServerName == "" && !exposed {
		return options, nil
	}
	t := transport{credentials.NewTLS(nil), c.ServerName, func() *x509.CertPool { return nil }}
	if c.CAFile != "" {
		file, err := reload.New(reload.Authorities, c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--server-ca-file: %w", err)
		}
		t.roots = file.Get
	}
	return append(options, grpc.WithTransportCredentials(t)), nil
}

type bearer func() string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + b()}, nil
}

// RequireTransportSecurity is false for the sake of loopback. Elsewhere, dialOptions sees to it.
func (bearer) RequireTransportSecurity() bool { return false }

// A transport takes the latest authorities for each connection, which a tls.Config cannot.
type transport struct {
	credentials.TransportCredentials
	name  string
	roots func() *x509.CertPool
}

func (t transport) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(&tls.Config{RootCAs: t.roots(), MinVersion: tls.VersionTLS12}).ClientHandshake(ctx, cmp.Or(t.name, authority), conn)
}

func (t transport) Clone() credentials.TransportCredentials { return t }
