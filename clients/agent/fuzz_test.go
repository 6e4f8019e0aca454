package agent

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
)

// FuzzProtection checks that no annotation on a node gives watermarks that would evict every batch pod.
func FuzzProtection(f *testing.F) {
	seed, _ := protojson.Marshal(wire.DefaultProtection())
	f.Add(string(seed))
	f.Fuzz(func(t *testing.T, annotation string) {
		p := protectionOf(nil, &node{protection: annotation})
		for _, r := range units.Resources() {
			if w := wire.Watermarks(p, r); !(w.GetThrottle() > 0 && w.GetEviction() > w.GetThrottle()) {
				t.Errorf("%s has %v", r, w)
			}
		}
	})
}
