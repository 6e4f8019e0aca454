package simulate

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

const peerCaveat = "The other systems' rules are re-implementations at their defaults."

func (res *Result) overview() string {
	var size []string
	for _, r := range res.resources {
		size = append(size, r.String()+"="+r.Format(res.size.Get(r)))
	}
	nodes := strings.Join(size, ",")
	how := fmt.Sprintf("placed in %d random orders and replayed for %s", res.Orders, length(res.End.Sub(res.Start)))
	if res.All != nil {
		return fmt.Sprintf("%d pods on nodes of %s. A random %d of them were %s; --max-pods places more.", res.All.Pods, nodes, res.Pods, how)
	}
	return fmt.Sprintf("%d pods on nodes of %s, %s.", res.Pods, nodes, how)
}

func length(d time.Duration) string {
	if d < 48*time.Hour {
		return fmt.Sprintf("%.3g hours", d.Hours())
	}
	return fmt.Sprintf("%.3g days", d.Hours()/24)
}

// headline is about all pods, also where only a sample was placed.
func (res *Result) headline() string {
	own := res.Strategies[len(res.Strategies)-1]
	all := Estimate{NodesByRequests: res.NodesByRequests, FewestNodes: own.FewestNodes, FewestNodesFitted: own.FewestNodesFitted}
	if res.All == nil {
		return all.headline("")
	}
	return res.All.headline("about ") + fmt.Sprintf(" That is for all %d pods, and the table for the %d.", res.All.Pods, res.Pods)
}

func (e Estimate) headline(about string) string {
	switch {
	case e.FewestNodes == nil:
		return "No number of nodes that was tried keeps the overload under 0.1%. Single pods may be too large for this size."
	case e.NodesByRequests == 0:
		return fmt.Sprintf("Placed by forecast, they need %s%d nodes. They have no requests to compare that with.", about, *e.FewestNodes)
	case e.FewestNodesFitted == nil:
		return fmt.Sprintf("Placed by forecast, they need %s%d nodes if requests are ignored. With fitted requests, no number that was tried is enough.", about, *e.FewestNodes)
	}
	return fmt.Sprintf("Their requests take %d nodes. Placed by forecast with fitted requests, they need %s%d.", e.NodesByRequests, about, *e.FewestNodesFitted)
}

func (res *Result) legend() []string {
	return append([]string{
		"The nodes are the fewest that keep the overload under 0.1%: with requests as the webhook would fit them, and with requests ignored.",
		fmt.Sprintf("Spread and overload are on %d nodes, with requests ignored. Spread is the standard deviation over nodes of p99 utilisation.", res.Nodes),
		"Overload is the share of node-samples above 80% on any resource. " + peerCaveat,
	}, res.Notes...)
}

func count(n *int) string {
	if n == nil {
		return "-"
	}
	return strconv.Itoa(*n)
}

func (res *Result) table() [][]string {
	rows := [][]string{{"Strategy", "Nodes, fitted", "Nodes, ignored"}}
	for _, r := range res.resources {
		rows[0] = append(rows[0], title(r)+" spread")
	}
	rows[0] = append(rows[0], "Overload")
	for _, o := range res.Strategies {
		row := []string{o.Name, count(o.FewestNodesFitted), count(o.FewestNodes)}
		for _, r := range res.resources {
			row = append(row, fmt.Sprintf("%.1f%%", 100*o.Spread[r.String()]))
		}
		rows = append(rows, append(row, fmt.Sprintf("%.2f%%", 100*o.Overload)))
	}
	return rows
}

// Text writes the result for a terminal.
func (res *Result) Text(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s\n%s\n\n", res.overview(), res.headline())
	for i, row := range res.table() {
		if line := strings.Join(row, "\t"); i == 0 {
			fmt.Fprintln(w, strings.ToUpper(line))
		} else {
			fmt.Fprintln(w, line)
		}
	}
	fmt.Fprintf(w, "\n%s\n", strings.Join(res.legend(), "\n"))
	return w.Flush()
}
