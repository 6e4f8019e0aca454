package server

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.dev/headroom/server/internal/savings"
)

func (o Options) validateSavings() error {
	errs := []error{o.Prices.Validate()}
	if o.NodeGroupLabel != "" && validation.IsQualifiedName(o.NodeGroupLabel) != nil {
		errs = append(errs, fmt.Errorf("--node-group-label %q is not the key of a label", o.NodeGroupLabel))
	}
	return errors.Join(errs...)
}

func (s *Server) prepareSavings() (err error) {
	s.ledger, err = savings.Open(savings.Options{
		Store: s.store, Records: s.store.Records(), GroupLabel: s.opts.NodeGroupLabel, Clock: s.opts.Clock, Stopwatch: s.opts.Stopwatch,
		Prices: s.opts.Prices, OwnNamespace: s.opts.SummaryNamespace,
	})
	return err
}
