package wire

import (
	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// PasswordBytes is the length of a session's password. The C client reads a
// fixed layout, so no other will do.
const PasswordBytes = 16

// A ConnectRequest is the first frame that a client sends.
type ConnectRequest struct {
	LastZxidSeen znode.Zxid
	Handshake
}

// A Handshake is the server's first frame, and most of the client's. From the
// client a zero Session asks for a new one; from the server it says that the
// session has expired.
type Handshake struct {
	TimeoutMillis int32
	Session       session.ID
	Password      []byte
	// HasReadOnly says whether the frame has its last, optional field. The
	// reply has it only if the request did.
	HasReadOnly bool
	ReadOnly    bool
}

func (h *Handshake) code(c *jute.Codec, lastZxidSeen *znode.Zxid) {
	var protocolVersion int32
	jute.Int(c, &protocolVersion)
	if lastZxidSeen != nil {
		jute.Long(c, lastZxidSeen)
	}
	jute.Int(c, &h.TimeoutMillis)
	jute.Long(c, &h.Session)
	jute.Bytes(c, &h.Password)
	if c.Decoding() {
		h.HasReadOnly = len(c.Buffer()) > 0
	}
	if h.HasReadOnly {
		jute.Bool(c, &h.ReadOnly)
	}
}

func (h *Handshake) append(buf []byte, lastZxidSeen *znode.Zxid) []byte {
	c := jute.Encoder(buf)
	start := c.BeginFrame()
	h.code(&c, lastZxidSeen)
	c.EndFrame(start)
	return c.Buffer()
}

func (h *Handshake) decode(frame []byte, lastZxidSeen *znode.Zxid) error {
	c := jute.Decoder(frame)
	h.code(&c, lastZxidSeen)
	return c.Err()
}

// Append appends the request to buf as a frame.
func (r *ConnectRequest) Append(buf []byte) []byte { return r.append(buf, &r.LastZxidSeen) }

// Decode reads a frame's contents. Password is part of frame, not a copy.
func (r *ConnectRequest) Decode(frame []byte) error { return r.decode(frame, &r.LastZxidSeen) }

// Append appends the server's reply to buf as a frame.
func (h *Handshake) Append(buf []byte) []byte { return h.append(buf, nil) }

// Decode reads the server's reply. Password is part of frame, not a copy.
func (h *Handshake) Decode(frame []byte) error { return h.decode(frame, nil) }
