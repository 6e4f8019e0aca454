package kube

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// An Event tells people of an action. Reason is one word in CamelCase.
type Event struct {
	About           corev1.ObjectReference
	Source          corev1.EventSource
	Warning         bool
	Reason, Message string
	// Time is the present if zero.
	Time time.Time
}

// Post creates an event. Callers keep from repeating themselves.
func (e Event) Post(ctx context.Context, core rest.Interface) error {
	now := metav1.NewTime(cmp.Or(e.Time, time.Now()))
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "headroom.", Namespace: e.About.Namespace},
		InvolvedObject: e.About, Source: e.Source, ReportingController: e.Source.Component, ReportingInstance: e.Source.Host,
		Type: corev1.EventTypeNormal, Reason: e.Reason, Message: e.Message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if event.Namespace == "" {
		event.Namespace = metav1.NamespaceDefault
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	return Explain("create events", core.Post().Namespace(event.Namespace).Resource("events").Body(event).Do(ctx).Error())
}
