package program

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// folders returns where programs are installed, best first. A service's PATH
// is often bare, so it is not the only place to look.
func (f Finder) folders() []string {
	user := f.Rules.UserHome
	folders := append([]string{filepath.Join(f.Rules.Home, ToolsDir, "bin")}, filepath.SplitList(f.Getenv("PATH"))...)
	for _, prefix := range []string{f.Getenv("NPM_CONFIG_PREFIX"), user + "/.npm-global", user + "/.local"} {
		if prefix != "" {
			folders = append(folders, prefix+"/bin")
		}
	}
	nvm, _ := filepath.Glob(cmp.Or(f.Getenv("NVM_DIR"), user+"/.nvm") + "/versions/node/*/bin")
	slices.SortFunc(nvm, func(a, b string) int { return nodeVersion(b) - nodeVersion(a) })
	opt, _ := filepath.Glob("/opt/*/bin")
	folders = slices.Concat(folders, nvm, []string{"/usr/local/bin", "/usr/bin"}, opt, []string{"/snap/bin"})
	return slices.DeleteFunc(folders, func(folder string) bool { return !filepath.IsAbs(folder) })
}

// nodeVersion returns the major version in a path such as .../v24.1.0/bin.
func nodeVersion(bin string) int {
	major, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(filepath.Dir(bin)), "v"), ".")
	n, _ := strconv.Atoi(major)
	return n
}

// candidates returns the executable files that the names may mean.
func candidates(folders, names []string) []string {
	var paths []string
	for _, name := range names {
		if filepath.IsAbs(name) {
			paths = append(paths, name)
		} else if filepath.Base(name) == name {
			for _, folder := range folders {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0
	})
}
