// Package dashboardcmd is "headroom dashboard".
package dashboardcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/tunnel"
	"headroom.dev/headroom/internal/browser"
	"headroom.dev/headroom/internal/duplex"
)

// New returns the command.
func New() *cobra.Command {
	var conn connect.Connection
	var listen string
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve the dashboard of the cluster's install on this machine",
		Long: "Serve the dashboard of the cluster's install on this machine, until Ctrl-C.\n" +
			"As with \"kubectl proxy\", whoever can connect to it has your rights in Headroom, so it listens on loopback only.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !browser.OnLoopback(listen) {
				return fmt.Errorf("--listen %q is not an address on loopback, such as 127.0.0.1:9471", listen)
			}
			t, _, err := conn.OpenTunnel(cmd.Context())
			if err != nil {
				return err
			}
			defer t.Close()
			listener, err := net.Listen("tcp", listen)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			server := &http.Server{Handler: browser.Guard(duplex.Handler(relay(t)), browser.Everyone), ReadHeaderTimeout: connect.ClusterTimeout}
			defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
			fmt.Fprintf(cmd.OutOrStdout(), "The dashboard is at http://%s/ until Ctrl-C.\n", listener.Addr())
			if err := server.Serve(listener); cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	conn.AddTunnelFlags(cmd)
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:9471", "the `address` to serve on")
	return cmd
}

// relay passes requests through the tunnel, which it opens again after a server's restart.
func relay(t *tunnel.Tunnel) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.Host = "" },
		Transport: &tunnelTransport{tunnel: t},
		ErrorLog:  slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadGateway)
			_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()})
		},
	}
}

type tunnelTransport struct {
	tunnel *tunnel.Tunnel
	once   sync.Once
	secure http.Transport
	plain  http.Transport
}

func (t *tunnelTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	end, err := t.tunnel.Open(r.Context())
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.URL.Scheme = "http"
	r.URL.Host = end.HTTP[0]
	if end.Token != "" {
		r.Header.Set("Authorization", "Bearer "+end.Token)
	}
	// The guard has checked the origin against this address. The server would compare it with the tunnel's, and refuse it.
	r.Header.Del("Origin")
	if end.TLS == nil {
		return t.plain.RoundTrip(r)
	}
	t.once.Do(func() { t.secure.TLSClientConfig = end.TLS })
	r.URL.Scheme = "https"
	return t.secure.RoundTrip(r)
}
