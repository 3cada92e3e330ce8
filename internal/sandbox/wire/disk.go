package wire

import (
	"math"

	"golang.org/x/sys/unix"
)

// DiskRoom returns how many bytes the disk that holds dir has free above its
// reserve, which is at most a tenth of the disk. The result is negative when
// the reserve is in use, and huge when the disk does not tell.
func DiskRoom(dir string, reserve int64) int64 {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil || disk.Blocks == 0 {
		return math.MaxInt64
	}
	block := int64(disk.Bsize) //nolint:unconvert // the type varies by system
	return int64(disk.Bavail)*block - min(reserve, int64(disk.Blocks)*block/10)
}
