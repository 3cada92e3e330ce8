package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/emersion/go-sasl"
	"golang.org/x/oauth2"

	"chela/internal/channel"
	"chela/internal/clip"
)

var errTokenRefused = errors.New("the oauth token was refused; if that lasts, " + setUpAgain + " and sign in as this account")

// oauthConfig describes Google's sign-in, or that at opts.APIURL.
func oauthConfig(opts channel.Options) (*oauth2.Config, error) {
	endpoint := oauth2.Endpoint{
		AuthURL:   "https://accounts.google.com/o/oauth2/auth",
		TokenURL:  "https://oauth2.googleapis.com/token",
		AuthStyle: oauth2.AuthStyleInParams,
	}
	if base := strings.TrimRight(opts.APIURL, "/"); base != "" {
		if u, err := url.Parse(base); err != nil || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u.Hostname())) {
			return nil, errors.New("channels.email.api_url is not an https address; correct it or remove it")
		}
		endpoint.AuthURL, endpoint.TokenURL = base+"/auth", base+"/token"
	}
	return &oauth2.Config{
		ClientID:     strings.TrimSpace(opts.Secrets[keyClientID]),
		ClientSecret: strings.TrimSpace(opts.Secrets[keyClientSecret]),
		Endpoint:     endpoint,
		Scopes:       []string{"https://mail.google.com/"},
	}, nil
}

// oauthContext carries the way out for one request to the token endpoint.
func oauthContext(ctx context.Context, client *http.Client) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), silenceLimit)
}

// tokenError leaves out the endpoint's own words, which could repeat a secret.
func tokenError(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("cannot get an oauth token: %w", err)
	}
	if code := refusal.Response.StatusCode; code != http.StatusBadRequest && code != http.StatusUnauthorized {
		return fmt.Errorf("cannot get an oauth token: http status %d", code)
	}
	return channel.BadToken("the oauth sign-in was refused (%s); %s", clip.Line(cmp.Or(refusal.ErrorCode, "no reason given"), 40), setUpAgain)
}

func (a *account) forgetAccessToken() {
	a.token.Store(&oauth2.Token{RefreshToken: a.secret(keyRefreshToken)})
}

// bearer returns the XOAUTH2 mechanism, with a token that is refreshed when due.
func (a *account) bearer(ctx context.Context) (sasl.Client, error) {
	ctx, cancel := oauthContext(ctx, a.opts.HTTP)
	defer cancel()
	token, err := a.oauth.TokenSource(ctx, a.token.Load()).Token()
	if err != nil {
		return nil, tokenError(err)
	}
	a.token.Store(token)
	return xoauth2("user=" + a.user + "\x01auth=Bearer " + token.AccessToken + "\x01\x01"), nil
}

// loginRefused explains that a server turned the credentials down.
func (a *account) loginRefused() error {
	if a.oauth != nil {
		a.forgetAccessToken() // a new one may do
		return errTokenRefused
	}
	return channel.BadToken("the user name or password was refused; create an app password and %s", setUpAgain)
}

// An xoauth2 is the mechanism's one message.
type xoauth2 string

func (x xoauth2) Start() (string, []byte, error) { return "XOAUTH2", []byte(x), nil }

// Next gets a challenge only when the token is refused.
func (xoauth2) Next([]byte) ([]byte, error) { return nil, errTokenRefused }
