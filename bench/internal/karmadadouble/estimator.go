package karmadadouble

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/bench/internal/testbed"
)

// An Estimator calls as Karmada's scheduler does. It encodes by hand, so as to share nothing with what it tests.
type Estimator struct {
	hub dynamic.Interface
	tls *tls.Config
}

// A Replica has the JSON of a binding's replicaRequirements.
type Replica struct {
	ResourceRequest corev1.ResourceList
	NodeClaim       struct {
		NodeSelector     map[string]string
		HardNodeAffinity *corev1.NodeSelector
		Tolerations      []corev1.Toleration
	}
}

// A Format is the numbers of the fields that have changed.
type Format struct{ requests, componentRequests, affinity, tolerations protowire.Number }

// Old is that of Karmada up to 1.17, and New that from 1.19 on.
var (
	Old = Format{2, 2, 1, 3}
	New = Format{5, 4, 4, 5}
)

// NewEstimator presents the testbed's certificate.
func NewEstimator(t *testing.T, hub *testbed.Cluster) *Estimator {
	t.Helper()
	config := hub.Admin(t)
	config.CertFile, config.KeyFile = hub.CertFile, hub.KeyFile
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		t.Fatal(err)
	}
	return &Estimator{dynamic.NewForConfigOrDie(hub.Admin(t)), secure}
}

func put[T string | []byte](message []byte, n protowire.Number, value T) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, n, protowire.BytesType), []byte(value))
}

func putNumber(message []byte, n protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, n, protowire.VarintType), uint64(value))
}

func marshal(m interface{ Marshal() ([]byte, error) }) []byte {
	data, _ := m.Marshal() // Kubernetes' types always can be.
	return data
}

func (r Replica) encode(f Format, requests protowire.Number) []byte {
	var claim []byte
	for key, value := range r.NodeClaim.NodeSelector {
		claim = put(claim, 2, put(put(nil, 1, key), 2, value))
	}
	if r.NodeClaim.HardNodeAffinity != nil {
		claim = put(claim, f.affinity, marshal(r.NodeClaim.HardNodeAffinity))
	}
	for _, t := range r.NodeClaim.Tolerations {
		claim = put(claim, f.tolerations, marshal(&t))
	}
	message := put(nil, 1, claim)
	for name, q := range r.ResourceRequest {
		message = put(message, requests, put(put(nil, 1, string(name)), 2, marshal(&q)))
	}
	return message
}

// Replicas asks how many fit.
func (e *Estimator) Replicas(ctx context.Context, cluster string, f Format, r Replica) (int32, error) {
	return e.call(ctx, cluster, "MaxAvailableReplicas", put(nil, 2, r.encode(f, f.requests)))
}

// Sets asks how many sets of so many replicas fit.
func (e *Estimator) Sets(ctx context.Context, cluster string, f Format, r Replica, size int64) (int32, error) {
	return e.call(ctx, cluster, "MaxAvailableComponentSets", put(nil, 2, putNumber(put(nil, 2, r.encode(f, f.componentRequests)), 3, size)))
}

// Unschedulable asks how many of a Deployment's pods have waited so long.
func (e *Estimator) Unschedulable(ctx context.Context, cluster, deployment string, wait time.Duration) (int32, error) {
	workload := put(put(put(put(nil, 1, "apps/v1"), 2, "Deployment"), 3, namespace), 4, deployment)
	return e.call(ctx, cluster, "GetUnschedulableReplicas", putNumber(put(nil, 2, workload), 3, int64(wait)))
}

func (e *Estimator) call(ctx context.Context, cluster, method string, rest []byte) (int32, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	s, err := e.hub.Resource(resources["Service"]).Namespace("headroom").Get(ctx, "headroom-"+cluster, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	port := field[[]any](s.Object, "spec", "ports")[0].(fields)
	if port["port"] != int64(10352) {
		return 0, errors.New("the Service lacks the port 10352")
	}
	conn, err := grpc.NewClient(fmt.Sprint("passthrough:///", field[string](s.Object, "spec", "externalName"), ":", port["targetPort"]),
		grpc.WithTransportCredentials(credentials.NewTLS(e.tls)))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	// Every answer is a number in field 1.
	var req emptypb.Empty
	var resp wrapperspb.Int32Value
	req.ProtoReflect().SetUnknown(append(put(nil, 1, cluster), rest...))
	err = conn.Invoke(ctx, "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator/"+method, &req, &resp)
	return resp.GetValue(), err
}

// forBinding gives 0 after an error, so that nothing is placed without an estimate.
func (e *Estimator) forBinding(ctx context.Context, cluster string, spec fields) int64 {
	var r Replica
	data, _ := json.Marshal(spec["replicaRequirements"]) // It came from JSON.
	if json.Unmarshal(data, &r) != nil {
		return 0
	}
	about := fmt.Sprintf("kind=%s, name=%s/%s", field[string](spec, "resource", "kind"), namespace, field[string](spec, "resource", "name"))
	n, _ := e.Replicas(metadata.AppendToOutgoingContext(ctx, "object", about), cluster, New, r)
	return int64(n)
}
