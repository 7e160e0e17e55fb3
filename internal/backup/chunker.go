package backup

import "math/rand/v2"

// Chunks are about a megabyte and a quarter long.
const (
	minChunkBytes = 256 << 10
	maxChunkBytes = 8 << 20
	boundaryBits  = 20
)

// gears gives each byte a random number. Other numbers would only make the next snapshot share nothing with the last.
var gears = func() (table [256]uint64) {
	random := rand.NewPCG(1, 1)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
}()

// chunker cuts a stream where a hash of its last 64 bytes has a rare value. A change in one place then leaves the chunks
// elsewhere as they were.
type chunker struct {
	// emit must not keep its argument.
	emit    func([]byte) error
	pending []byte
	hash    uint64
}

func (c *chunker) Write(data []byte) (int, error) {
	start, hash := 0, c.hash
	for i, b := range data {
		hash = hash<<1 + gears[b]
		if size := len(c.pending) + i + 1 - start; hash>>(64-boundaryBits) == 0 && size >= minChunkBytes || size == maxChunkBytes {
			c.pending, start = append(c.pending, data[start:i+1]...), i+1
			if err := c.cut(); err != nil {
				return start, err
			}
		}
	}
	c.pending, c.hash = append(c.pending, data[start:]...), hash
	return len(data), nil
}

// cut emits what is pending.
func (c *chunker) cut() error {
	chunk := c.pending
	if c.pending = c.pending[:0]; len(chunk) == 0 {
		return nil
	}
	return c.emit(chunk)
}
