package inside

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/sandbox/wire"
)

const (
	// fastestWrite, in bytes a second, sets how long the disks may go unwatched.
	fastestWrite = 2 << 30
	// diskGrace is what commands may still write to a disk that is already in
	// its reserve, so that they can look around and clean up.
	diskGrace = 4 << 20
)

// disks stops a sandbox from filling the disks under its writable mounts. It
// looks at them only while something runs, and the less often the more room
// there is.
type disks struct {
	dirs    []string
	reserve int64
	shells  *shells
	stops   atomic.Int32 // how often every command was killed

	mu     sync.Mutex
	floors map[string]int64 // the room that each folder must keep; nil while unwatched
}

// room returns the bytes free above the reserve, or minus those used of it.
func (d *disks) room(dir string) int64 { return wire.DiskRoom(dir, d.reserve) }

// admit is called before a command starts. It returns the size of the largest
// file that the command may make: fallocate could fill a disk between two looks.
func (d *disks) admit() (fileSize int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.floors == nil {
		d.floors = make(map[string]int64)
		time.AfterFunc(pause(d.margin()), d.look)
	}
	fileSize = math.MaxInt64
	for _, dir := range d.dirs {
		fileSize = min(fileSize, max(d.room(dir), diskGrace))
	}
	return fileSize
}

func (d *disks) look() {
	d.mu.Lock()
	defer d.mu.Unlock()
	margin := d.margin()
	switch {
	case !d.shells.busy():
		d.floors = nil
	case margin < 0:
		d.stops.Add(1)
		d.shells.killAll()
		d.floors = nil
	default:
		time.AfterFunc(pause(margin), d.look)
	}
}

// margin returns how far the nearest disk is above its floor. Floors rise back
// to the reserve as room is made.
func (d *disks) margin() int64 {
	margin := int64(math.MaxInt64)
	for _, dir := range d.dirs {
		room := d.room(dir)
		floor := min(0, room-diskGrace)
		if earlier, known := d.floors[dir]; known {
			floor = max(floor, earlier)
		}
		d.floors[dir] = floor
		margin = min(margin, room-floor)
	}
	return margin
}

// pause returns how long margin bytes are sure to last, within reason.
func pause(margin int64) time.Duration {
	milliseconds := margin / (fastestWrite / 1000)
	return time.Duration(min(max(milliseconds, 50), 30_000)) * time.Millisecond
}
