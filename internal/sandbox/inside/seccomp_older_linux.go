//go:build amd64 || arm

package inside

import (
	"slices"

	"golang.org/x/sys/unix"
)

// olderCalls covers the ways to set a mode that newer architectures lack.
func olderCalls() filter {
	return slices.Concat(
		on(unix.SYS_CHMOD, refuseSetID(1)),
		on(unix.SYS_CREAT, refuseSetID(1)),
		on(unix.SYS_MKNOD, refuseSetID(1)),
		on(unix.SYS_OPEN, whenCreating(1), refuseSetID(2)),
	)
}
