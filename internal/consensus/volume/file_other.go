//go:build !linux

package volume

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }
