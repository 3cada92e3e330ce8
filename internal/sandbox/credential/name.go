// Package credential finds the files and folders that hold keys in a folder of
// the owner's, so that a sandbox can be kept from seeing them.
//
// It judges by whole names ([IsFile], [IsFolder]). A [Tree] searches once, and
// from then on reads only the folders that have changed. A sandbox may be able
// to write to the tree, so the search follows no link and is bounded.
package credential

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// IsFolder reports whether everything in the folder at path counts as a credential.
func IsFolder(path string) bool {
	parent, name := lastNames(path)
	switch name {
	case ".ssh", ".gnupg", ".gpg", ".aws", ".azure", ".gcloud", ".kube", ".password-store",
		".credentials", ".secret", ".secrets":
		return true
	case "gcloud":
		return parent == ".config"
	case "git-crypt":
		return isGitFolder(filepath.Dir(path))
	}
	return false
}

// IsFile reports whether the file at path is named as a credential is.
func IsFile(path string) bool {
	parent, name := lastNames(path)
	name = withoutBackupEnding(name)
	extension := filepath.Ext(name)
	switch extension {
	case ".example", ".sample", ".template", ".dist", ".pub":
		return false
	case ".env":
		return true
	}
	switch name {
	case ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".git-credentials", ".pgpass", ".my.cnf", ".s3cfg",
		".dockercfg", ".vault-token", ".credentials", ".secret", ".secrets", "master.key", "secring.gpg":
		return true
	}
	switch parent + "/" + name {
	case ".docker/config.json", ".docker/key.pem", "gh/hosts.yml":
		return true
	}
	if strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-") || strings.HasPrefix(name, ".env_") {
		return true
	}
	return isData(extension) && (parent == "credentials" || namesKeys(strings.TrimSuffix(name, extension)))
}

// IsGitConfig reports whether the file at path holds a repository's settings, which may include a token.
func IsGitConfig(path string) bool {
	dir, name := filepath.Split(path)
	return (name == "config" || name == "config.worktree") && isGitFolder(dir)
}

// isGitFolder judges by names alone, because a sandbox could give any folder the content of a repository.
func isGitFolder(dir string) bool {
	dir = filepath.Clean(dir) + "/"
	for _, ending := range []string{".git/", "/.bare/"} {
		if strings.HasSuffix(dir, ending) ||
			strings.Contains(dir, ending+"modules/") || strings.Contains(dir, ending+"worktrees/") {
			return true
		}
	}
	return false
}

// matchCredential is the [Matcher] of credentials, and of the git settings that may hold one.
func matchCredential(path string, kind fs.FileMode) (found, enter bool) {
	switch kind {
	case fs.ModeDir:
		found = IsFolder(path)
		return found, !found && !isSkipped(path)
	case fs.ModeSymlink:
		return IsFolder(path) || IsFile(path), false
	}
	return kind.IsRegular() && (IsFile(path) || IsGitConfig(path)), false
}

// withoutBackupEnding returns the name of the file that name is a copy of.
func withoutBackupEnding(name string) string {
	for _, ending := range []string{"~", ".bak", ".backup", ".old", ".orig", ".save"} {
		name = strings.TrimSuffix(name, ending)
	}
	return name
}

// isData reports whether keys are stored in files with this extension. Program
// text and notes about keys are not credentials.
func isData(extension string) bool {
	return slices.Contains([]string{
		"", ".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".xml", ".csv", ".txt", ".db",
		".pem", ".key", ".p12", ".ppk", ".asc",
	}, extension)
}

// namesKeys judges a name without its extension, such as id_rsa_work or gcp-credentials.
func namesKeys(stem string) bool {
	words := "_" + strings.ReplaceAll(strings.ReplaceAll(stem, "-", "_"), ".", "_") + "_"
	for _, first := range []string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "client_secret", "credentials"} {
		if strings.HasPrefix(words, "_"+first+"_") {
			return true
		}
	}
	return strings.HasSuffix(words, "_credentials_") || strings.HasSuffix(words, "_private_key_") || stem == ".secrets"
}

// isSkipped reports whether a folder holds published packages or git's history.
// They are many, and they are not the owner's keys. A hidden file among them would keep
// a package manager from replacing it, or git from using a branch such as fix-credentials.
func isSkipped(path string) bool {
	switch _, name := lastNames(path); name {
	case "node_modules", "site-packages":
		return true
	case "objects", "refs", "logs":
		return isGitFolder(filepath.Dir(path))
	}
	return false
}

func lastNames(path string) (parent, name string) {
	dir, name := filepath.Split(path)
	return strings.ToLower(filepath.Base(dir)), strings.ToLower(name)
}
