package server

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

var zooKeeperFile = regexp.MustCompile(`^(snapshot|log)\.[0-9a-f]+(\.gz|\.snappy)?$`)

// refuseZooKeeperData keeps a server that is pointed at ZooKeeper's directories
// from serving an empty tree to clients that expect their data.
func refuseZooKeeperData(cfg Config) error {
	for _, dir := range []string{
		filepath.Join(cfg.DataDir, "version-2"), filepath.Join(cfg.LogDir, "version-2"), cfg.DataDir, cfg.LogDir,
	} {
		files, err := os.ReadDir(dir)
		if err != nil && !os.IsNotExist(err) {
			return fmt.Errorf("look for ZooKeeper's data: %w", err)
		}
		for _, file := range files {
			if zooKeeperFile.MatchString(file.Name()) {
				return fmt.Errorf("%s is ZooKeeper's own data, and starting here would serve an empty tree in its place; "+
					"give coordd data and log directories of its own, and fill them with `coordd import`",
					filepath.Join(dir, file.Name()))
			}
		}
	}
	return nil
}

// ensureLocalSecret gives a server that has no cluster secret one that only its
// owner can read.
func ensureLocalSecret(cfg Config) error {
	path := filepath.Join(cfg.DataDir, "local.secret")
	if info, err := os.Stat(path); cfg.ClusterSecret != "" || err == nil && info.Size() > 0 {
		return nil
	}
	return os.WriteFile(path, []byte(rand.Text()+"\n"), 0o600)
}
