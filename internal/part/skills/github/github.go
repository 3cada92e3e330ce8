// Package github is the program of the skill github: one call of GitHub's REST API.
// It exists because a machine may lack curl and jq, and whole answers are too long for a model.
package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"chela/internal/base/clip"
	"chela/internal/part/skills/fetch"
)

const setUp = "the owner can give you a token, as the skill github says"

// A call is what the command line asks for.
type call struct {
	method, accept string
	fields         []string
	texts, values  []string // NAME=VALUE
}

// Command returns the program.
func Command() *cobra.Command {
	var c call
	cmd := &cobra.Command{
		Use: "chela-github PATH", Short: "Call GitHub's REST API", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd.Context(), args[0], cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&c.method, "method", "X", http.MethodGet, "the HTTP method")
	flags.StringArrayVarP(&c.texts, "text", "f", nil, "a parameter, as NAME=TEXT")
	flags.StringArrayVarP(&c.values, "json", "F", nil, "a parameter, as NAME=JSON")
	flags.StringSliceVar(&c.fields, "show", nil, "the fields to print, such as number,user.login,labels.#.name")
	flags.StringVar(&c.accept, "accept", "json", "json, raw (a file's content) or diff")
	return cmd
}

func (c call) run(ctx context.Context, path string, out io.Writer) error {
	token := cmp.Or(os.Getenv("GITHUB_TOKEN"), os.Getenv("GH_TOKEN"))
	request, err := c.request(path, token)
	if err != nil {
		return err
	}
	response, err := fetch.Do(ctx, request)
	if err != nil {
		return err
	}
	if !response.OK() {
		return failure(response, token != "")
	}
	text := c.show(response)
	if strings.Contains(response.Header.Get("Link"), `rel="next"`) {
		text += "\n[There is more: ask for the next page, as with -f page=2.]"
	}
	_, err = fmt.Fprintln(out, text)
	return err
}

func (c call) request(path, token string) (fetch.Request, error) {
	api := strings.TrimSuffix(cmp.Or(os.Getenv("GITHUB_API_URL"), "https://api.github.com"), "/")
	address, err := url.Parse(api + "/" + strings.TrimPrefix(strings.TrimPrefix(path, api), "/"))
	if err != nil {
		return fetch.Request{}, err
	}
	parameters, err := c.parameters()
	if err != nil {
		return fetch.Request{}, err
	}
	r := fetch.Request{Method: strings.ToUpper(c.method), Header: http.Header{}}
	r.Header.Set("Accept", "application/vnd.github+json")
	if c.accept != "json" {
		r.Header.Set("Accept", "application/vnd.github."+c.accept)
	}
	r.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	if r.Method == http.MethodGet {
		query := address.Query()
		for name, value := range parameters {
			query.Set(name, gjson.ParseBytes(value).String())
		}
		address.RawQuery = query.Encode()
	} else if len(parameters) > 0 {
		body, _ := json.Marshal(parameters) // each value has been checked
		r.Body = string(body)
		r.Header.Set("Content-Type", "application/json")
	}
	r.Address = address.String()
	return r, nil
}

func (c call) parameters() (map[string]json.RawMessage, error) {
	parameters := map[string]json.RawMessage{}
	for _, pair := range c.texts {
		name, text, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("-f takes NAME=TEXT, not %q", pair)
		}
		parameters[name], _ = json.Marshal(text) // a string always has a JSON form
	}
	for _, pair := range c.values {
		name, value, _ := strings.Cut(pair, "=")
		if !json.Valid([]byte(value)) {
			return nil, fmt.Errorf("-F takes NAME=JSON, not %q", pair)
		}
		parameters[name] = json.RawMessage(value)
	}
	return parameters, nil
}

// show returns the answer, or the chosen fields of it with one line for each item.
func (c call) show(response fetch.Response) string {
	if len(response.Body) == 0 {
		return response.Status
	}
	if len(c.fields) == 0 || !gjson.ValidBytes(response.Body) {
		return string(response.Body)
	}
	var lines []string
	answer := gjson.ParseBytes(response.Body)
	// Searches and some other lists are wrapped in an object, with their size.
	if total := answer.Get("total_count"); total.Exists() {
		lines = append(lines, "Total: "+total.String())
		if answer.Get("incomplete_results").Bool() {
			lines = append(lines, "[The search timed out, so some results may be missing.]")
		}
		for _, value := range answer.ForEach {
			if value.IsArray() {
				answer = value
			}
		}
	}
	for _, item := range answer.Array() {
		var pairs []string
		for _, field := range c.fields {
			if value := item.Get(field); value.Exists() {
				pairs = append(pairs, field+"="+value.Get("@ugly").Raw)
			}
		}
		lines = append(lines, cmp.Or(strings.Join(pairs, " "), "[An item has none of those fields.]"))
	}
	return cmp.Or(strings.Join(lines, "\n"), "The list is empty.")
}

// failure says what GitHub refused, and what would help.
func failure(response fetch.Response, hasToken bool) error {
	text := response.Status + ": " + clip.Line(string(response.Body), 1000)
	limited := response.Header.Get("X-Ratelimit-Remaining") == "0" || response.Header.Get("Retry-After") != ""
	hidden := response.Code == http.StatusNotFound || response.Code == http.StatusForbidden
	switch {
	case response.Header.Get("X-Github-Request-Id") == "": // the proxy has answered
	case !hasToken && (limited || hidden || response.Code == http.StatusUnauthorized):
		text += "; no $GITHUB_TOKEN is set, so only a little public data can be read; " + setUp
	case limited:
		text += "; the rate limit is used up, so try again later"
	case response.Code == http.StatusUnauthorized:
		text += "; the token is wrong, has expired or is not bound to this host; " + setUp
	case hidden:
		text += "; check the path, and that the token has access to it"
	}
	return errors.New(text)
}
