package server

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/savings"
)

func (o Options) validateSavings() error {
	errs := []error{o.Prices.Validate()}
	if o.NodeGroupLabel != "" && validation.IsQualifiedName(o.NodeGroupLabel) != nil {
		errs = append(errs, fmt.Errorf("--node-group-label %q is not the key of a label", o.NodeGroupLabel))
	}
	return errors.Join(errs...)
}

func (o Options) prices() *headroomv1.Prices {
	if !o.Prices.HasUnits() {
		return nil
	}
	rates := o.Prices.UnitRates()
	return &headroomv1.Prices{CoreHour: rates.Core, GibHour: rates.GiB, Currency: o.Prices.Currency}
}

func (s *Server) prepareSavings() (err error) {
	s.ledger, err = savings.Open(savings.Options{
		Store: s.store, Records: s.store.Records(), GroupLabel: s.opts.NodeGroupLabel, Clock: s.opts.Clock, Stopwatch: s.opts.Stopwatch,
	})
	return err
}
