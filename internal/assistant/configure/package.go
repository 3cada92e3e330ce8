package configure

import (
	"context"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/runner/workspace"
	"chela/internal/state"
	"chela/internal/tool/resource"
)

const fetchTimeout = 2 * time.Minute

// Package returns the option that adds a package of skills from a git address.
func Package(s *state.State, network *workspace.Network) Option {
	propose := func(_ context.Context, c policy.Caller, value string) (Change, error) {
		address, ref, _ := strings.Cut(value, " ")
		destination, err := network.Destination(c, address)
		if err != nil {
			return Change{}, err
		}
		addition := resource.Addition{From: address, Ref: strings.TrimSpace(ref), NoPrograms: true}
		add := func(ctx context.Context) (result string, err error) {
			err = destination.WithProxy(ctx, func(proxy string) error {
				addition.Proxy = proxy
				result, err = addPackage(ctx, s, addition)
				return err
			})
			return result, err
		}
		question := s.Config.Language().Say("configure.package.question", clip.Fenced(clip.Exact(value)))
		return Change{Question: question, Make: add}, nil
	}
	usage := func() string {
		return "the https address of a git repository of skills, then a tag or commit if wanted"
	}
	return Option{Name: "package", Usage: usage, Propose: propose}
}

func addPackage(ctx context.Context, s *state.State, addition resource.Addition) (result string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	err = resource.Packages{Home: s.Home}.Add(ctx, addition, func(p resource.Package) error {
		var names []string
		for _, line := range p.Holds {
			name, _, _ := strings.Cut(line, ": ")
			names = append(names, name)
		}
		holds := clip.Code(strings.Join(names, " "), 1000)
		result = s.Config.Language().Say("configure.package.added", clip.Code(p.Name, 100), p.Commit, holds)
		return nil
	})
	return result, err
}
