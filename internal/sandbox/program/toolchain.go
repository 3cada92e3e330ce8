package program

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"chela/internal/sandbox"
	"chela/internal/state/home"
)

// toolchainParts are the entries at the top of a toolchain that it needs. The
// others are hidden, since settings such as etc/npmrc and pip.conf may hold tokens.
const toolchainParts = "bin lib lib64 libexec include pkg src ssl go.env VERSION"

// Toolchains returns the owner's Go, Node, Python and Rust for a project: the
// folders to put in the PATH, and the mounts of those that are not in /usr.
// The project's files choose only among the versions that the owner has installed.
func (f Finder) Toolchains(project string) (path []string, mounts []sandbox.Mount) {
	folders := f.folders()
	for _, choices := range [][]string{
		slices.Concat(candidates(folders, "go"), candidates([]string{"/usr/local/go/bin"}, "go")),
		slices.Concat(f.nvm(project), candidates(folders, "node")),
		slices.Concat(f.ofVenv(project), f.pyenv(project), candidates(folders, "python3")),
		slices.Concat(f.rustup(project), candidates(folders, "rustc")),
	} {
		for _, choice := range choices {
			bin, needed, ok := f.toolchain(choice)
			if !ok {
				continue
			}
			if bin != "/usr/bin" && bin != "/usr/local/bin" { // these are in the PATH, and must stay behind the others
				path = append(path, bin)
			}
			mounts = Merge(mounts, needed)
			break
		}
	}
	return path, mounts
}

// toolchain returns the folder inside that has a program, unless that is not a part of a usable installation.
func (f Finder) toolchain(program string) (bin string, mounts []sandbox.Mount, ok bool) {
	source, err := filepath.EvalSymlinks(program)
	if err != nil {
		return "", nil, false
	}
	// A version manager's shim is a script, or a link to the manager. Homebrew's
	// and Nix's programs need libraries from all over their stores.
	isShim := head(source) != "" || !strings.HasPrefix(filepath.Base(source), filepath.Base(program))
	inStore := strings.Contains(source, "/Cellar/") || home.IsUnder(source, "/nix")
	bin = filepath.Dir(source)
	if isShim || inStore || !isSystem(source) && f.installation(source) != filepath.Dir(bin) {
		return "", nil, false
	}
	p, err := f.place(program)
	if err != nil {
		return "", nil, false
	}
	for _, m := range p.Mounts {
		entries, err := os.ReadDir(m.Source)
		if err != nil {
			return "", nil, false
		}
		m.Hide = append(m.Hide, "lib/node_modules/npm/npmrc", "lib/node_modules/npm/.npmrc")
		for _, entry := range entries {
			if !slices.Contains(strings.Fields(toolchainParts), entry.Name()) {
				m.Hide = append(m.Hide, entry.Name())
			}
		}
		m.NativeOnly = true
		m.Aliases = pathsOf(m.Source) // its scripts and libraries name each other by their paths on the host
		mounts = append(mounts, m)
	}
	return inside(bin), mounts, true
}

// pathsOf returns a folder and the links to it beside it. uv makes a virtual
// environment with such a link, which names the version without its last number.
func pathsOf(dir string) []string {
	paths := []string{dir}
	entries, _ := os.ReadDir(filepath.Dir(dir)) // the folder works without them
	for _, entry := range entries {
		path := filepath.Join(filepath.Dir(dir), entry.Name())
		if target, _ := filepath.EvalSymlinks(path); target == dir && path != dir {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f Finder) nvm(project string) []string {
	root := cmp.Or(f.Getenv("NVM_DIR"), f.Rules.UserHome+"/.nvm")
	wanted := cmp.Or(firstWord(project, ".nvmrc"), firstWord(project, ".node-version"))
	return installed(root+"/versions/node", "bin/node", "v"+strings.TrimPrefix(wanted, "v"))
}

func (f Finder) pyenvRoot() string { return cmp.Or(f.Getenv("PYENV_ROOT"), f.Rules.UserHome+"/.pyenv") }

func (f Finder) pyenv(project string) []string {
	root := f.pyenvRoot()
	return installed(root+"/versions", "bin/python3",
		f.Getenv("PYENV_VERSION"), firstWord(project, ".python-version"), firstWord(root, "version"))
}

// ofVenv returns the Python of pyenv or uv that the project's virtual environment was made with.
func (f Finder) ofVenv(project string) []string {
	uv := cmp.Or(f.Getenv("UV_PYTHON_INSTALL_DIR"), f.Rules.UserHome+"/.local/share/uv/python")
	var found []string
	for _, venv := range []string{".venv", "venv"} {
		python, _ := filepath.EvalSymlinks(filepath.Join(project, venv, "bin/python3")) // "" if there is none
		if home.IsUnder(python, uv) || home.IsUnder(python, f.pyenvRoot()+"/versions") {
			found = append(found, python)
		}
	}
	return found
}

func (f Finder) rustup(project string) []string {
	root := cmp.Or(f.Getenv("RUSTUP_HOME"), f.Rules.UserHome+"/.rustup")
	return installed(root+"/toolchains", "bin/rustc",
		f.Getenv("RUSTUP_TOOLCHAIN"), tomlValue(project, "rust-toolchain.toml", "channel"),
		firstWord(project, "rust-toolchain"), tomlValue(root, "settings.toml", "default_toolchain"))
}

// installed returns a program of each version under dir that is wanted, best first.
// "3.12" stands for 3.12.1, and "stable" for stable-x86_64-unknown-linux-gnu.
func installed(dir, program string, wanted ...string) []string {
	versions, _ := os.ReadDir(dir) // the owner may not use this manager
	slices.SortFunc(versions, func(a, b os.DirEntry) int { return compareVersions(b.Name(), a.Name()) })
	var paths []string
	for _, want := range wanted {
		for _, version := range versions {
			rest, begins := strings.CutPrefix(version.Name(), want)
			if want != "" && begins && (rest == "" || rest[0] == '.' || rest[0] == '-') {
				paths = append(paths, filepath.Join(dir, version.Name(), program))
			}
		}
	}
	return paths
}

func compareVersions(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

// readSmall returns the start of a file, or "" if there is none.
func readSmall(dir, name string) string {
	data, _, _ := home.Hostile(dir).Read(name, 4096)
	return strings.TrimPrefix(string(data), "\uFEFF")
}

func firstWord(dir, name string) string {
	for line := range strings.Lines(readSmall(dir, name)) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			return words[0]
		}
	}
	return ""
}

func tomlValue(dir, name, key string) string {
	setting := regexp.MustCompile(`(?m)^\s*` + key + `\s*=\s*["']([^"']*)`)
	if match := setting.FindStringSubmatch(readSmall(dir, name)); match != nil {
		return match[1]
	}
	return ""
}
