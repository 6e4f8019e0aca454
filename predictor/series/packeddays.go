package series

// Days gives the UTC days in [from, to). The ends must be those of days, Earliest or Latest.
func (p Packed) Days(from, to Bucket) Packed {
	first := p.find(from)
	p.blocks = p.blocks[first:max(p.find(to), first)]
	return p
}

// ConcatPacked joins curves that have no UTC day in common, oldest first. The result holds no memory for them.
func ConcatPacked(parts ...Packed) Packed {
	count := 0
	for _, p := range parts {
		count += len(p.blocks)
	}
	blocks := make([]block, 0, count)
	for _, p := range parts {
		blocks = append(blocks, p.blocks...)
	}
	return Packed{blocks: blocks}
}

// Empty reports whether it is all gaps.
func (p Packed) Empty() bool { return len(p.blocks) == 0 }

// DayBytes is the memory of a curve that lies within one UTC day. It must not be changed.
func (p Packed) DayBytes() []byte {
	if p.Empty() {
		return nil
	}
	return p.blocks[0]
}

// PackedDay reverses DayBytes, without copying or checking them.
func PackedDay(data []byte) Packed {
	if len(data) == 0 {
		return Packed{}
	}
	return Packed{blocks: []block{data}}
}

// Holding gives a copy that keeps something reachable, such as the mapped files that its days are in.
func (p Packed) Holding(memory any) Packed {
	p.memory = memory
	return p
}
