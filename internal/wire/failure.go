package wire

import "fmt"

// Err is the reverse of CodeOf, for clients.
func (c Code) Err() error {
	if c == OK {
		return nil
	}
	for _, known := range errorCodes {
		if known.code == c {
			return known.err
		}
	}
	return fmt.Errorf("the server refused with code %d", int32(c))
}
