package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// Names and places that both ends agree on.
const (
	// ServerName is the argv[0] under which a binary becomes the server.
	ServerName = "chela-inside"
	// ServerDir holds the server's executable inside, under that name.
	ServerDir = "/opt/chela"
	// TextProgram is a link to that executable, which under this name reads documents.
	TextProgram = Helpers + "/chela-text"
	// Home is the home directory inside.
	Home = "/home/agent"
	// Run is the folder of the files that the server provides.
	Run = "/run/chela"
	// Helpers is the folder of the server's own small programs.
	Helpers = "/run/chela/bin"
	// Bundle holds the system's CA roots followed by [Setup.Trust].
	Bundle = "/run/chela/ca.pem"
	// Wgetrc names that bundle to wget, which reads no variable for it.
	Wgetrc = "/run/chela/wgetrc"
	// ProxyPort is the loopback port that leads to the host's proxy.
	ProxyPort = 3128
	// UserID is the user and group id inside the built-in sandbox.
	UserID = 1000
)

// What a sandbox finds in place of a hidden entry. The notice is a comment in most
// formats, so that a program which reads its settings from the file goes on without them.
const (
	HiddenNotice = "# Chela hid this from the sandbox, as it may hold credentials. " +
		"The original is unchanged, and only its owner can read or edit it.\n"
	// HiddenNoticeFile is the one file in a hidden folder.
	HiddenNoticeFile = "HIDDEN-BY-CHELA.txt"
)

// Setup tells a new server what kind of sandbox it is.
type Setup struct {
	Root     *Root    // nil in a container, whose runtime has built the file system
	Writable []string // targets of the writable mounts
	Hidden   []string // paths that must stay covered
	Dir      string
	Env      []string
	Trust    []byte
	Files    map[string]string // to write under [Run]: path -> content
	Proxy    bool
	// HostPorts are ports that lead to the same port of the host: port -> the name to ask the proxy for.
	HostPorts map[int]string

	// Resource limits for commands, where no cgroup does the job. Zero is none.
	Processes int
	Memory    int64
	// SharedLimit is set when the server's threads count towards a cgroup's
	// process limit.
	SharedLimit bool

	DiskReserve int64 // bytes to leave free under each writable mount
}

// Root describes the file system that the built-in sandbox makes for itself.
type Root struct {
	Binds    []Bind
	Program  string            // the server's executable on the host, to show in [ServerDir]
	Links    map[string]string // path inside -> what it points to
	Aliases  map[string]string // the same, but made only where the path is free
	TmpSize  int64
	ProcHide []string // entries of /proc that appear empty
	Cgroups  []string // the "tasks" files of the cgroup v1 groups to join
}

// Bind shows a host file or folder inside.
type Bind struct {
	Source   string // has no symbolic link in it
	Target   string
	Writable bool
	Pin      []string // folders under Source that cannot be renamed, parents first
	Hide     []string // entries under Source that are covered; a link is only held in place
	Notice   bool     // the covers hold [HiddenNotice], and are otherwise empty
}

// Op names an operation.
type Op string

// The operations, and what their messages' bodies hold.
const (
	OpRun       Op = "run"        // request: the script; reply: the end of its output
	OpReadFile  Op = "read-file"  // reply: the content
	OpReadLines Op = "read-lines" // reply: the lines
	OpWriteFile Op = "write-file" // request: the content
	// OpCopyFile has a reply for each piece of the content, and then an empty one.
	OpCopyFile Op = "copy-file"
	// After its reply, the stream of OpSpawn carries input and output.
	OpSpawn Op = "spawn" // request: the script
	OpWait  Op = "wait"  // reply: the end of standard error; cancelling it kills
)

// Request asks for one operation.
type Request struct {
	Op        Op
	Path      string        `json:",omitempty"`
	Env       []string      `json:",omitempty"`
	Timeout   time.Duration `json:",omitempty"`
	Process   uint32        `json:",omitempty"`
	FirstLine int           `json:",omitempty"`
	MaxLines  int           `json:",omitempty"`
	MaxBytes  int           `json:",omitempty"` // bounds the reply's body
	MaxSize   int64         `json:",omitempty"` // bounds the file that is copied
	Census    bool          `json:",omitempty"` // asks for [Exit.Alone]
	Live      bool          `json:",omitempty"` // asks for partial replies while a command runs
	NoGaps    bool          `json:",omitempty"` // they hold all of the output, however fast it comes
}

// Reply answers a [Setup] or a [Request].
type Reply struct {
	Error   *Error `json:",omitempty"`
	Exit    Exit   `json:",omitzero"`
	Page    Page   `json:",omitzero"`
	Process uint32 `json:",omitempty"` // names what was spawned
	Partial bool   `json:",omitempty"` // the body is a piece of a command's output, and another reply follows
}

// Exit says how a command ended and how much it printed.
type Exit struct {
	Code     int
	Signal   string `json:",omitempty"`
	TimedOut bool   `json:",omitempty"`
	DiskFull bool   `json:",omitempty"`
	NotUTF8  bool   `json:",omitempty"`
	Bytes    int64
	Lines    int
	Cut      bool   `json:",omitempty"`
	Spill    string `json:",omitempty"`
	SpillCut bool   `json:",omitempty"`
	Alone    bool   `json:",omitempty"` // after the command, no process but the server was left
}

// Page describes the lines that were read from a file.
type Page struct {
	Skipped int
	Count   int
	More    bool
	Cut     bool
}

// Errors that keep their identity across the wire.
var (
	ErrTooLarge = errors.New("file is too large")
	ErrDiskFull = errors.New("the disk is nearly full; delete files to make room")
	// ErrStale means that the sandbox no longer hides the right entries. The
	// operation was not begun.
	ErrStale = errors.New("credential files in a mounted folder keep changing; try again")
)

// TooLarge returns the [ErrTooLarge] of one file.
func TooLarge(name string, limit int64) error {
	return fmt.Errorf("%s: %w: the limit is %d bytes", name, ErrTooLarge, limit)
}

var kinds = [...]error{ErrTooLarge, ErrDiskFull, ErrStale, fs.ErrNotExist, fs.ErrPermission}

// Error is a failure inside the sandbox.
type Error struct {
	Message string
	Kind    string `json:",omitempty"` // the text of the well-known error that it wraps
}

// Failure returns the reply that reports err.
func Failure(err error) Reply {
	failure := &Error{Message: err.Error()}
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			failure.Kind = kind.Error()
		}
	}
	return Reply{Error: failure}
}

func (e *Error) Error() string { return e.Message }

// Is reports whether the original error wrapped target.
func (e *Error) Is(target error) bool { return e.Kind == target.Error() }
