// Package pausecmd is "headroom pause" and "headroom resume".
package pausecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/internal/pause"
	"headroom.dev/headroom/clients/internal/pausestore"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/labelselector"
)

// maxPauseReason keeps a reason within what an Event and a decision can repeat.
const maxPauseReason = 500

// A pauseSwitch is what "pause" and "resume" share. Neither needs a server.
type pauseSwitch struct {
	cluster   connect.Cluster
	output    display.Format
	namespace string
	selector  string
}

func (s *pauseSwitch) addFlags(cmd *cobra.Command) {
	s.cluster.AddFlags(cmd)
	s.output.AddFlags(cmd)
	cmd.Flags().StringVar(&s.namespace, "namespace", connect.DefaultNamespace(), connect.NamespaceUsage)
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "the nodes with these `labels`, such as zone=a,pool!=gpu")
}

// scopes are the named nodes, the selector or else the cluster.
func (s *pauseSwitch) scopes(cmd *cobra.Command, nodes []string) (scopes pause.Pauses, err error) {
	selector, err := labelselector.Parse(s.selector)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--selector: %w", err)
	// An unset shell variable must not stand for the whole cluster.
	case slices.Contains(nodes, "") || cmd.Flags().Changed("selector") && selector.Empty():
		return nil, errors.New("a node's name or the selector is empty; for the whole cluster, give neither")
	case len(nodes) == 0:
		return pause.Pauses{{Selector: selector.String()}}, nil
	case s.selector != "":
		return nil, errors.New("name nodes or give --selector, not both")
	}
	for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		scopes = append(scopes, pause.Pause{Node: node})
	}
	return scopes, nil
}

func unpause(all, scopes pause.Pauses) pause.Pauses {
	return slices.DeleteFunc(all, func(p pause.Pause) bool { return slices.ContainsFunc(scopes, p.SameScope) })
}

// Pause returns the command "headroom pause".
func Pause() *cobra.Command {
	var s pauseSwitch
	var length flagtype.Duration
	var reason string
	var list bool
	cmd := &cobra.Command{
		Use:   "pause [NODE...]",
		Short: "Stop Headroom's actions, in the cluster or on some nodes",
		Long: "Stop Headroom's actions, in the cluster or on some nodes. It works with the server down.\n" +
			"Batch pods that run go on, and agents still throttle and evict them to protect their nodes.\n" +
			"While the whole cluster is paused, new pods stay ordinary. So the replacement of an evicted batch pod takes\n" +
			"ordinary capacity, and is protected for as long as it runs. Under a pause of nodes or a selector, it stays batch.",
		Example: "  headroom pause --reason 'incident'\n  headroom pause -l pool=databases --for 2h\n  headroom pause --list",
		RunE: func(cmd *cobra.Command, args []string) error {
			added, err := s.scopes(cmd, args)
			switch {
			case err != nil:
				return err
			case len(reason) > maxPauseReason || display.Plain(reason) != reason:
				return fmt.Errorf("--reason must be one line of at most %d bytes", maxPauseReason)
			case cmd.Flags().Changed("for") && length <= 0:
				return errors.New("--for must be above zero")
			case list && len(args) > 0:
				return errors.New("--list shows all pauses, and takes no node")
			case list:
				added = nil
			}
			cluster, _, err := s.cluster.Client()
			if err != nil {
				return err
			}
			now := time.Now().UTC().Truncate(time.Second)
			for i := range added {
				if err := checkNode(cmd.Context(), cluster, added[i].Node); err != nil {
					return err
				}
				added[i].Since = now
				added[i].Reason = reason
				if length > 0 {
					added[i].Until = now.Add(time.Duration(length))
				}
			}
			all, err := pausestore.Edit(cmd.Context(), cluster, s.namespace, now, func(all pause.Pauses) pause.Pauses { return append(unpause(all, added), added...) })
			if err != nil {
				return err
			}
			return s.print(cmd, all)
		},
	}
	s.addFlags(cmd)
	cmd.Flags().Var(&length, "for", `how long the pause lasts (default until "headroom resume")`)
	cmd.Flags().StringVar(&reason, "reason", "", "a `note` for people")
	cmd.Flags().BoolVar(&list, "list", false, "only show the pauses that are in force")
	for _, other := range []string{"selector", "for", "reason"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	return cmd
}

// checkNode catches a misspelt name, which would pause nothing. Someone who may not read nodes can still pause them.
func checkNode(ctx context.Context, cluster client.Reader, name string) error {
	if name == "" {
		return nil
	}
	if len(rest.IsValidPathSegmentName(name)) > 0 || apierrors.IsNotFound(cluster.Get(ctx, client.ObjectKey{Name: name}, &corev1.Node{})) {
		return fmt.Errorf("the cluster has no node %q; nothing was paused", name)
	}
	return nil
}

// Resume returns the command "headroom resume".
func Resume() *cobra.Command {
	var s pauseSwitch
	var everything bool
	cmd := &cobra.Command{
		Use:     "resume [NODE...]",
		Short:   "End a pause",
		Long:    "End the pause that was made with the same nodes or selector, or that of the whole cluster. It works with the server down.",
		Example: "  headroom resume\n  headroom resume -l pool=databases\n  headroom resume --all",
		RunE: func(cmd *cobra.Command, args []string) error {
			ended, err := s.scopes(cmd, args)
			if err != nil {
				return err
			} else if everything && len(args) > 0 {
				return errors.New("name nodes or give --all, not both")
			}
			cluster, _, err := s.cluster.Client()
			if err != nil {
				return err
			}
			var missing pause.Pauses
			left, err := pausestore.Edit(cmd.Context(), cluster, s.namespace, time.Now(), func(all pause.Pauses) pause.Pauses {
				if everything {
					return nil
				}
				missing = unpause(slices.Clone(ended), all)
				return unpause(all, ended)
			})
			if err == nil {
				err = s.print(cmd, left)
			}
			// Fail, because a pause that remains may cover the same nodes by another name or selector.
			if err == nil && len(missing) > 0 && len(left) > 0 {
				return fmt.Errorf("no pause was made for %s; end those above as they were made, or with --all", scopeOf(missing[0]))
			}
			return err
		},
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&everything, "all", false, "end every pause")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
	return cmd
}

func scopeOf(p pause.Pause) string {
	switch {
	case p.Node != "":
		return "node " + display.Plain(p.Node)
	case p.Selector != "":
		return "nodes with " + display.Plain(p.Selector)
	default:
		return "the whole cluster"
	}
}

func (s *pauseSwitch) print(cmd *cobra.Command, all pause.Pauses) error {
	if s.output == display.JSON {
		return display.PrintJSON(cmd.OutOrStdout(), map[string]any{"pauses": append(pause.Pauses{}, all...)})
	}
	if len(all) == 0 {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "Nothing is paused.")
		return err
	}
	rows := [][]string{{"PAUSED", "SINCE", "UNTIL", "REASON"}}
	for _, p := range all {
		rows = append(rows, []string{scopeOf(p), cmp.Or(display.Timestamp(p.Since), "-"), cmp.Or(display.Timestamp(p.Until), "resumed"), display.Plain(p.Reason)})
	}
	return display.PrintTable(cmd.OutOrStdout(), rows)
}
