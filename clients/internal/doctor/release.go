package doctor

import (
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/kube"
)

// release looks at Helm's records. Upgrades refuse to follow a pending revision, and an uninstall goes by the last, even if that failed.
func (d *Doctor) release(ctx context.Context) error {
	var server appsv1.StatefulSet
	err := d.apps.Get().Namespace(d.namespace).Resource("statefulsets").Name(serverName).Do(ctx).Into(&server)
	if found, err := d.found("StatefulSet "+d.namespace+"/"+serverName, err); !found {
		return err
	}
	var records corev1.SecretList
	name := server.Labels["app.kubernetes.io/instance"]
	err = d.core.Get().Namespace(d.namespace).Resource("secrets").Param("labelSelector", "owner=helm,status!=superseded,name="+name).Do(ctx).Into(&records)
	if err != nil {
		return kube.Explain("list Helm's Secrets", err)
	}
	var last, deployed int
	var status string
	for _, r := range records.Items {
		revision, _ := strconv.Atoi(r.Labels["version"]) // One without a number counts for nothing.
		if revision > last {
			last, status = revision, r.Labels["status"]
		}
		if r.Labels["status"] == "deployed" {
			deployed = max(deployed, revision)
		}
	}
	switch {
	case last == 0: // It was installed by other means.
	case last == deployed:
		d.ok("revision %d is deployed", last)
	case deployed == 0:
		d.add(Warning, `Unless Helm is still at work, run its last command again.`, "revision %d is %s", last, status)
	default:
		d.add(Warning, fmt.Sprintf(`Unless Helm is still at work, run "helm rollback %s %d -n %s".`, name, deployed, d.namespace), "revision %d is %s", last, status)
	}
	return nil
}
