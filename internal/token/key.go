package token

import "encoding/binary"

// AppendKey serializes a partition key. A single component stands as it is;
// each of several has a two-byte length before it and a zero byte after it.
func AppendKey(dst []byte, components [][]byte) []byte {
	if len(components) == 1 {
		return append(dst, components[0]...)
	}
	for _, component := range components {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(component)))
		dst = append(append(dst, component...), 0)
	}
	return dst
}

// SplitKey is the inverse of AppendKey: it fills components with parts of key, and reports whether key was well formed.
func SplitKey(components [][]byte, key []byte) bool {
	if len(components) == 1 {
		components[0] = key
		return true
	}
	for i := range components {
		if len(key) < 2 {
			return false
		}
		end := 2 + int(binary.BigEndian.Uint16(key))
		if len(key) <= end {
			return false
		}
		components[i], key = key[2:end:end], key[end+1:]
	}
	return len(key) == 0
}
