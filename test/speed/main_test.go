//go:build external

package speed_test

import (
	"log"
	"os"
	"testing"
)

// TestMain has the server built as the archives have it.
func TestMain(m *testing.M) {
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
