package series

import (
	"reflect"
	"testing"
)

func TestConsumingProfilesGivesWhatCombiningThemDoes(t *testing.T) {
	profile := func(start Bucket) Profile {
		return Profile{"app": {{Start: start, Cells: []Cell{{Mean: 5, Max: 9, Count: 1}}}}, "without usage": {}}
	}
	for name, profiles := range map[string]func() []Profile{
		"none":        func() []Profile { return []Profile{nil, {}} },
		"one":         func() []Profile { return []Profile{nil, profile(7), {}} },
		"two periods": func() []Profile { return []Profile{profile(7), nil, profile(9)} },
	} {
		if got, want := ConsumeProfiles(profiles()...), CombineProfiles(profiles()...); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
