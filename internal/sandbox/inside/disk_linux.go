package inside

import (
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/sandbox/wire"
)

const (
	// fastestWrite, in bytes a second, sets how long the disks may go unwatched.
	fastestWrite = 2 << 30
	// diskGrace is what commands may still write to a disk that is already in
	// its reserve, so that they can look around and clean up.
	diskGrace = 16 << 20
)

// disks stops a sandbox from filling the disks under its writable mounts.
type disks struct {
	dirs    []string
	reserve int64
	busy    func() bool
	woken   chan struct{}
	stops   atomic.Int32 // how often every command was killed
}

func newDisks(dirs []string, reserve int64, busy func() bool) *disks {
	return &disks{dirs: dirs, reserve: reserve, busy: busy, woken: make(chan struct{}, 1)}
}

// room returns how many bytes the fullest disk has above its reserve. It is
// negative when the reserve is in use.
func (d *disks) room() int64 {
	room := int64(math.MaxInt64)
	for _, dir := range d.dirs {
		room = min(room, d.roomAt(dir))
	}
	return room
}

func (d *disks) roomAt(dir string) int64 { return wire.DiskRoom(dir, d.reserve) }

// largestFile bounds a single file, which fallocate could otherwise grow
// between two looks of the watch.
func (d *disks) largestFile() int64 {
	largest := int64(0)
	for _, dir := range d.dirs {
		largest = max(largest, d.roomAt(dir), diskGrace)
	}
	return largest
}

// wake tells the watch that a command starts.
func (d *disks) wake() {
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

// watch kills every command when they eat into a reserve. It looks only while
// something runs, and the less often the more room there is.
func (d *disks) watch() {
	for range d.woken {
		room := d.room()
		floor := min(0, room-diskGrace)
		for {
			time.Sleep(pause(room - floor))
			if room = d.room(); room < floor {
				d.stops.Add(1)
				_ = unix.Kill(-1, unix.SIGKILL)
				break
			}
			floor = max(floor, min(0, room-diskGrace))
			if !d.busy() {
				break
			}
		}
	}
}

// pause returns how long room bytes are sure to last, within reason.
func pause(room int64) time.Duration {
	milliseconds := room / (fastestWrite / 1000)
	return time.Duration(min(max(milliseconds, 50), 30_000)) * time.Millisecond
}
