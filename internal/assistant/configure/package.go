package configure

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"chela/internal/base/clip"
	"chela/internal/runner/policy"
	"chela/internal/runner/workspace"
	"chela/internal/sandbox/egress"
	"chela/internal/state"
	"chela/internal/tool/resource"
)

const fetchTimeout = 2 * time.Minute

// Package returns the option that adds a package of skills from a git address.
func Package(s *state.State, network *workspace.Network) Option {
	propose := func(_ context.Context, c policy.Caller, value string) (Change, error) {
		address, ref, _ := strings.Cut(value, " ")
		if err := CheckAddress(network, c, address); err != nil {
			return Change{}, err
		}
		addition := resource.Addition{From: address, Ref: strings.TrimSpace(ref), NoPrograms: true}
		return Change{
			Question: s.Config.Language().Say("configure.package.question", clip.Fenced(clip.Exact(value))),
			Make:     func(ctx context.Context) (string, error) { return addPackage(ctx, s, addition) },
		}, nil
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

// CheckAddress refuses an address that the host itself should not open for the model,
// even with an approval: one without TLS, with a password, or closed to the caller. It looks no name up.
func CheckAddress(network *workspace.Network, c policy.Caller, address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil {
		return errors.New("the address must start with https://, and hold no user or password")
	}
	request, err := egress.Get(parsed)
	if err != nil {
		return err
	}
	grant, err := network.Grant(c)
	if err != nil {
		return err
	}
	return network.Dialer.CheckApprovable(grant, request.To)
}
