package snapshot

import "headroom.dev/headroom/predictor/repack"

// CountIndependent says how many of a wave's first steps may be made at the same time.
func (g *Gatherer) CountIndependent(wave []repack.Step, opts repack.Options) int {
	return g.snapshot.CountIndependent(wave, g.withPausesAndForecasts(opts))
}
