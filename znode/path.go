package znode

import "strings"

// ValidPath reports whether a node can have this path: it is "/", or a series
// of "/name" in which no name is empty, "." or "..", or has a character that
// ZooKeeper forbids.
func ValidPath(path string) bool {
	if path == "/" {
		return true
	}
	names, rooted := strings.CutPrefix(path, "/")
	if !rooted {
		return false
	}
	start := 0
	for i, r := range names {
		switch {
		case r == '/':
			if !validName(names[start:i]) {
				return false
			}
			start = i + 1
		case ' ' <= r && r < 0x7f:
		// ZooKeeper tests UTF-16 units, so its ban on surrogates rules out
		// everything above U+FFFF. Invalid UTF-8 arrives here as U+FFFD.
		case r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || 0xfff0 <= r:
			return false
		}
	}
	return validName(names[start:])
}

func validName(name string) bool { return name != "" && name != "." && name != ".." }

// Split returns the path of a node's parent and the node's name. It reports
// false for a path with no slash.
func Split(path string) (parent, name string, ok bool) {
	switch slash := strings.LastIndexByte(path, '/'); slash {
	case -1:
		return "", "", false
	case 0:
		return "/", path[1:], true
	default:
		return path[:slash], path[slash+1:], true
	}
}

// The nodes of a fresh tree, which can never be deleted.
const (
	systemPath = "/zookeeper"
	// ConfigPath is the node that lists the members of an ensemble.
	ConfigPath = "/zookeeper/config"
	quotaPath  = "/zookeeper/quota"
)

func reserved(path string) bool {
	return path == "/" || path == systemPath || path == ConfigPath || path == quotaPath
}
