package assesscmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/assess"
	"headroom.dev/headroom/clients/cli/internal/assess/report"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/sdk"
)

// A publisher shows the result on a server's dashboard, if that is wanted.
type publisher struct {
	wanted bool
	conn   connect.Connection
}

func (p *publisher) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.wanted, "publish", false, "show the result on the server's dashboard")
	p.conn.AddServerFlags(cmd, nil, false)
}

func (p *publisher) check(cmd *cobra.Command) error {
	switch {
	case p.wanted && !p.conn.Given():
		return errors.New("--publish needs a --server, or --in-cluster")
	case !p.wanted && (cmd.Flags().Changed("server") || p.conn.InCluster):
		return errors.New("an assessment reads nothing from a server; to show it on one, add --publish")
	}
	return nil
}

func (p *publisher) publish(ctx context.Context, cluster connect.Cluster, result *assess.Result) error {
	if !p.wanted {
		return nil
	}
	p.conn.Cluster = cluster
	p.conn.Namespace = connect.DefaultNamespace()
	err := p.conn.Run(ctx, func(ctx context.Context, client *sdk.Client) error {
		return client.PublishAssessment(ctx, report.Message(result))
	})
	if err != nil {
		return fmt.Errorf("--publish: %w", err)
	}
	return nil
}
