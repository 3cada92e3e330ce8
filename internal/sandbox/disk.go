package sandbox

import "chela/internal/sandbox/wire"

// DiskReserve is how many bytes sandboxes and downloads leave free, so that
// Chela can still store messages. On a small disk it is a tenth of the size.
const DiskReserve = 1 << 30

// DiskLow reports whether the disk that holds dir has less than the reserve free.
func DiskLow(dir string) bool { return wire.DiskRoom(dir, DiskReserve) < 0 }
