package oauth

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// OpenRouter logs in by that service's own form of PKCE, which has no client
// and yields a key that does not expire. The audience is its API's address.
func (l Login) OpenRouter(ctx context.Context, say func(string), pasted <-chan string) error {
	api, err := url.Parse(l.Audience)
	if err != nil {
		return errors.New("providers.openrouter.base_url is not an address")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	// The flow has no state parameter, so the path does its work.
	callback, verifier := "/callback/"+rand.Text(), oauth2.GenerateVerifier()
	say(invitation(origin(api) + "/auth?" + url.Values{
		"callback_url":   {fmt.Sprintf("http://localhost:%d%s", listener.Addr().(*net.TCPAddr).Port, callback)},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}.Encode()))
	answer, err := awaitRedirect(ctx, listener, func(u *url.URL) bool { return u.Path == callback }, say, pasted)
	if err != nil {
		return err
	}
	if !answer.Has("code") {
		return errors.New("the login was refused")
	}
	key, err := l.exchangeForKey(ctx, answer.Get("code"), verifier)
	if err != nil {
		return fmt.Errorf("the login failed: %w", err)
	}
	return l.Auth.Set(l.Name, key)
}

func (l Login) exchangeForKey(ctx context.Context, code, verifier string) (string, error) {
	body, _ := json.Marshal(map[string]string{"code": code, "code_verifier": verifier, "code_challenge_method": "S256"}) // text always can be
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(l.Audience, "/")+"/auth/keys", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := direct(l.HTTP).Do(request)
	if err != nil {
		return "", errors.Unwrap(err) // without the address
	}
	defer response.Body.Close()
	var answer struct{ Key string }
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxMetadata)).Decode(&answer) != nil || answer.Key == "" {
		return "", fmt.Errorf("the service answered %d and gave no key", response.StatusCode)
	}
	return answer.Key, nil
}
