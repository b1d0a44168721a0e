package wiretest

import (
	"errors"
	"time"

	"github.com/coordd/coordd/internal/wire"
)

// Repeat sends a request several times in one piece, and passes on the contents
// of each reply undecoded, for a load that must cost less than the server's
// work. They are valid only during the call. No other request may be open.
func (c *Conn) Repeat(request wire.Request, times int, check func(frame []byte) error) error {
	c.scratch = c.scratch[:0]
	for range times {
		c.lastXid++
		request.Xid = c.lastXid
		c.scratch = request.Append(c.scratch)
	}
	err := errors.Join(c.write(c.scratch), c.SetReadDeadline(time.Now().Add(patience)))
	for ; times > 0 && err == nil; times-- {
		var frame []byte
		if frame, err = c.frames.Next(); err == nil {
			err = check(frame)
		}
	}
	return err
}
