package live

import (
	"unique"

	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
)

// savedStays are one node's in a checkpoint.
type savedStays struct {
	Incomplete bool
	// NewKinds has a stay of each kind that no earlier node had. They are numbered through the whole checkpoint.
	NewKinds []series.Placement
	// These have one element for each stay.
	Kinds, First, Until []uint32
	Texts               []string
}

// kindNumbers has the kinds that have been saved so far.
type kindNumbers map[unique.Handle[kind]]uint32

func (numbers kindNumbers) save(s stays) savedStays {
	gctune.Yield()
	all := s.sorted()
	saved := savedStays{Incomplete: s.incomplete}
	saved.Kinds = make([]uint32, len(all))
	saved.First = make([]uint32, len(all))
	saved.Until = make([]uint32, len(all))
	saved.Texts = make([]string, len(all))
	for i, one := range all {
		if _, known := numbers[one.kind]; !known {
			numbers[one.kind] = uint32(len(numbers))
			saved.NewKinds = append(saved.NewKinds, unpackWithoutStrain(all[i:i+1], nil)[0])
		}
		saved.Kinds[i] = numbers[one.kind]
		saved.First[i] = one.first
		saved.Until[i] = one.until
		saved.Texts[i] = one.text
	}
	return saved
}

// numberedKinds has the kinds that have been restored so far.
type numberedKinds []unique.Handle[kind]

func (kinds *numberedKinds) restore(saved savedStays) stays {
	for i := range saved.NewKinds {
		*kinds = append(*kinds, uniqueKind(&saved.NewKinds[i]))
	}
	all := make([]stay, len(saved.Kinds))
	for i := range all {
		all[i] = stay{(*kinds)[saved.Kinds[i]], saved.Texts[i], saved.First[i], saved.Until[i]}
	}
	return stays{latest: all, incomplete: saved.Incomplete}
}
