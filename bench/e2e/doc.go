// Package e2e tests Headroom against real programs. "make e2e RUN=Name" runs the tests whose names start with TestName:
//
//   - Install, Lend, Place, Repack: the chart and each feature work on a real control plane.
//     One test of Install tries every call and the dashboard as the member of a team.
//     One test of Repack has two real nodes, and a client that asks a Service while its only pod moves from one to the other.
//     Another kills the command while several steps are under way.
//   - Node: the chart's agent lends on an emulated node with systemd, cgroup v2, two NUMA nodes, and containerd 2 with NRI. It goes through
//     restarts of the kubelet, containerd and the agent, a frozen agent, a runtime without NRI, and a surge of memory.
//   - Resize: on the same kind of node, the chart lowers and raises pods with no restart, and one that is killed for memory recovers.
//     Patches apply through Kustomize, and a real HPA controller keeps the same replicas after them.
//   - Assess: on a real Prometheus and control plane, the steps that an assessment names end within one node of what it said,
//     and the nodes that stay hold the busiest time.
//   - Observe: a server follows metrics-server, with the kubeconfig that docs/guides/import-history.md makes.
//   - Traces: each trace folder in TRACES that has a nodes.csv imports, and so does bitbrains-raw.csv. The CLI, grpcurl and curl get every
//     node's forecast, peak hours and idle capacity. A kill -9 and a second import leave the export unchanged.
//   - FaultKill: no offer is taken back when one replica is cut off. Scheduling and share plans survive kill -9 of each process, and both
//     replicas' savings agree.
//   - FaultPartition: no sample is missing after all packets between an agent and its servers were dropped.
//   - FaultA: 100 kills during ingest, rollups and expiry lose no acknowledged sample. It also covers a full disk, a truncated file and a
//     restore.
//   - FaultOverload: 150 senders of 7 MB batches are held back, while an agent is served.
//   - Storage: a store that was rebuilt from VictoriaMetrics gives the same answers as before, also after a deletion.
//   - Fleet: work is shared between two member clusters, with a test double for Karmada.
//   - Dashboard: the pages work in headless Chromium, found on the PATH. Set HEADROOM_SCREENSHOTS to an absolute path to get a picture
//     of each. One test follows a real agent until it has stopped, through a port forward that stalls and a server that freezes.
//     Another has two replicas with TLS and SharePlans, Kubernetes' tokens, one of which expires, and a sign-in proxy.
//     A third rolls a Deployment on a real node, whose agent also lends. Repack and Fleet test their own pages.
//
// The testbed starts Kubernetes with a real kubelet and containerd, and where needed metrics-server, kube-proxy and CoreDNS. Each test runs
// in its own namespaces and cgroups, with no route out, and removes them when it ends. Cluster tests that need no quiet CPU run three at a
// time. A test that lacks root or a program is skipped, or fails if CI is set. HEADROOM_HELM=helm3 selects Helm 3.
//
// Faults that need no cluster are tested by "go test -run Fault ./clients/agent" and "go test -run 'Replica|Peer|Fault' ./server".
package e2e
