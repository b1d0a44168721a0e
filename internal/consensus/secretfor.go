package consensus

import "crypto/tls"

// TLSFor returns the configuration for both ends of a connection in which each
// proves that it knows secret. Each purpose has a key of its own, and none has
// the members'.
func TLSFor(purpose, secret string) (*tls.Config, error) { return secretTLS(purpose + "\x00" + secret) }
