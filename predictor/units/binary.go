package units

import "encoding/binary"

// GobEncode lets encoding/gob write the amounts, whose fields it cannot see.
func (a Amounts) GobEncode() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, [...]Amount{a.Get(CPU), a.Get(Memory), a.Get(Disk)})
}

// GobDecode reverses GobEncode.
func (a *Amounts) GobDecode(data []byte) error {
	var all [3]Amount
	_, err := binary.Decode(data, binary.LittleEndian, &all)
	*a = Amounts{}.With(CPU, all[CPU]).With(Memory, all[Memory]).With(Disk, all[Disk])
	return err
}
