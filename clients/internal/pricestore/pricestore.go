// Package pricestore reads the price list that the chart keeps in a cluster.
package pricestore

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/predictor/price"
)

// The place of the list, in Headroom's namespace.
const (
	ConfigMap = "headroom-prices"
	key       = "prices.yaml"
)

// Read gives an empty list if the cluster has none, or if RBAC hides it.
func Read(ctx context.Context, reader client.Reader, namespace string) (price.List, error) {
	var stored corev1.ConfigMap
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ConfigMap}, &stored)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return price.List{}, nil
	case err != nil:
		return price.List{}, kube.Explain(fmt.Sprintf("get the ConfigMap %s/%s", namespace, ConfigMap), err)
	}
	list, err := flagtype.ParsePrices([]byte(stored.Data[key]))
	if err != nil {
		return price.List{}, fmt.Errorf("%s of the ConfigMap %s/%s: %w", key, namespace, ConfigMap, err)
	}
	return list, nil
}
