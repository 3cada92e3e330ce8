package store

import (
	"os"
	"syscall"
)

// syncData leaves out the file's times, which would cost a second write.
func syncData(f *os.File) error { return syscall.Fdatasync(int(f.Fd())) }
