package client

import "errors"

// errFarewell ends a connection whose server has said that it has answered every
// request that it took.
var errFarewell = errors.New("the server is stopping, or leaving the ensemble")

// recall takes back the requests that cn's server never took, for the next connection.
func (c *Client) recall(cn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var again []*call
	for range cn.sent.len() {
		if call := cn.sent.pop(); call.class == classLocal || call.finished.Load() {
			cn.sent.push(call)
		} else {
			call.sent, again = false, append(again, call)
		}
	}
	c.queue.unsent.pushFront(again)
}
