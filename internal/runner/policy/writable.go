package policy

import (
	"chela/internal/sandbox/program"
	"chela/internal/sandbox/repo"
	"chela/internal/state/store"
	"chela/internal/state/writable"
)

// WritablePlaces returns where any group's model can write or once could. That
// includes project, unless it is "".
func (p *Policy) WritablePlaces(project string) writable.Places {
	folders := func() ([]writable.Folder, error) {
		groups, err := store.Get(p.store, (*store.Tx).GroupsWithMounts)
		if err != nil {
			return nil, err
		}
		past, err := writable.Record{Home: p.home}.Folders()
		if err != nil {
			return nil, err
		}
		var all []writable.Folder
		for _, path := range writableFolders(project, groups...) {
			all = append(all, writable.Folder{Path: path})
		}
		for _, path := range past {
			all = append(all, writable.Folder{Path: path, Past: true})
		}
		return all, nil
	}
	return writable.Places{Home: p.home, Folders: folders}
}

// IfWritable returns the places that a model could write if it were given only folder.
func (p *Policy) IfWritable(folder string) writable.Places {
	folders := func() ([]writable.Folder, error) { return []writable.Folder{{Path: folder}}, nil }
	return writable.Places{Home: p.home, Folders: folders}
}

// Finder looks for those of the host's programs that no model can have changed.
func (p *Policy) Finder(project string) program.Finder {
	return program.Finder{Rules: p.mounts, Getenv: p.getenv, Writable: p.WritablePlaces(project)}
}

// Git returns the owner's git, if there is one that no model can have changed.
func (p *Policy) Git(project string) repo.Git {
	return repo.Git{Program: p.Finder(project).OnHost("git"), Getenv: p.getenv}
}

// RecordWritable must come before a caller's sandbox is given the owner's folders
// for writing. It refuses a folder that Chela's own files are linked into.
func (p *Policy) RecordWritable(c Caller, group store.Group) error {
	ownFiles := []string{"config.json", "auth.json", "mcp.json", "trusted", "packages", program.ToolsDir}
	record := writable.Record{Home: p.home}
	for _, folder := range writableFolders(c.Project, group) {
		for _, name := range ownFiles {
			if err := p.IfWritable(folder).Check(p.home.Path(name)); err != nil {
				return err
			}
		}
		if err := record.Add(folder); err != nil {
			return err
		}
	}
	return nil
}

func writableFolders(project string, groups ...store.Group) []string {
	var folders []string
	if project != "" {
		folders = append(folders, project)
	}
	for _, group := range groups {
		for _, m := range group.Mounts {
			if m.Writable {
				folders = append(folders, m.Path)
			}
		}
	}
	return folders
}
