package runner

import (
	"context"
	"path"
	"slices"

	"chela/internal/runner/memory"
	"chela/internal/runner/policy"
	"chela/internal/runner/recall"
	"chela/internal/runner/workspace"
	"chela/internal/state/store"
	"chela/internal/tool"
)

// recallAccess gives recall what a caller may read, beyond its group's own folder.
type recallAccess struct {
	scope      *scope
	workspaces *workspace.Workspaces
}

func (r *Runner) searcher(s *scope) recall.Searcher {
	access := recallAccess{scope: s, workspaces: r.workspaces}
	return recall.Searcher{
		Store: r.state.Store, Home: r.state.Home, Zone: r.state.Config.Current().Zone, Group: s.group,
		Mounts: access.mounts, ReadDocument: access.readDocument,
	}
}

// mounts returns the folders that the owner has mounted for the group, if the caller has a tool to read them.
func (a recallAccess) mounts() ([]recall.Mount, error) {
	group, err := a.scope.current()
	if err != nil {
		return nil, err
	}
	caller := a.scope.caller
	hasShell := caller.MayUse(group, "bash") && a.scope.policy.MayRunCommands(caller, group) == nil
	if !hasShell && !caller.MayUse(group, "read") {
		return nil, nil
	}
	allowed, _ := a.workspaces.ExtraMounts(caller, group) // the prompt names those that are missing
	var mounts []recall.Mount
	for _, m := range allowed {
		// main may also see the owner's whole home directory, which is too much to index.
		if !slices.ContainsFunc(group.Mounts, func(named store.Mount) bool { return named.Path == m.Source }) {
			continue
		}
		hides, complete := m.Hidden()
		mount := recall.Mount{Source: m.Source, Target: m.Target, Hides: hides}
		if !complete {
			mount.Gap = "parts of " + m.Target + " are too large or unreadable"
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

func (a recallAccess) readDocument(ctx context.Context, group, name string) (text string, more bool, err error) {
	caller := a.scope.caller
	if group != caller.Group { // another group's files are kept out of main's sandbox
		caller = policy.Caller{Group: group, Origin: store.Remote}
	}
	box, err := a.workspaces.Sandbox(caller)
	if err != nil {
		return "", false, err
	}
	return tool.DocumentText(ctx, box, path.Join(workspace.GroupDir, name), memory.MaxNoteBytes)
}
