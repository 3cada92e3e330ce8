package email

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"chela/internal/channel"
	"chela/internal/clip"
	"chela/internal/oauth"
)

// consentTime is how long a person has to sign in with the browser.
const consentTime = 10 * time.Minute

// A form asks for secrets. After a failure it asks no more.
type form struct {
	dialog  channel.Dialog
	secrets map[string]string
	err     error
}

func (f *form) ask(key, prompt, preset string, hidden bool) string {
	if f.err != nil {
		return ""
	}
	if preset != "" {
		prompt += " [" + preset + "]"
	}
	var line string
	line, f.err = f.dialog.Ask(prompt, hidden)
	f.secrets[key] = cmp.Or(strings.TrimSpace(line), preset)
	return f.secrets[key]
}

func link(ctx context.Context, opts channel.Options, dialog channel.Dialog) (channel.Linked, error) {
	secrets, err := askAccount(opts, dialog)
	if err != nil {
		return channel.Linked{}, err
	}
	opts.Secrets = secrets
	if secrets[keyClientID] != "" && secrets[keyRefreshToken] == "" {
		if secrets[keyRefreshToken], err = consent(ctx, opts, dialog); err != nil {
			return channel.Linked{}, err
		}
	}
	a, err := newAccount(opts)
	if err != nil {
		return channel.Linked{}, err
	}
	if _, err := a.Verify(ctx); err != nil {
		return channel.Linked{}, err
	}
	owner, err := askOwner(dialog, a.address)
	linked := channel.Linked{Account: a.address, Secrets: secrets, NoChat: owner == ""}
	if owner != "" {
		linked.Owner, linked.Chat = channel.Person(chatOf(owner)), chatOf(owner)
	}
	return linked, err
}

// askAccount returns every secret, with those not in use empty, so that none is
// left over from another account or way of signing in.
func askAccount(opts channel.Options, dialog channel.Dialog) (map[string]string, error) {
	f := &form{dialog: dialog, secrets: map[string]string{}}
	for _, secret := range Kind().Secrets {
		f.secrets[secret.Name] = ""
	}
	known := opts.Secrets
	address, err := parseAddress(f.ask(keyAddress, "The account's address", known[keyAddress], false))
	if err != nil {
		return nil, cmp.Or(f.err, err)
	}
	if known[keyAddress] != "" && !strings.EqualFold(known[keyAddress], address) {
		known = nil
	}
	f.secrets[keyAddress] = address
	atGoogle := isGmail(address)
	if !atGoogle {
		atGoogle = f.ask(keyIMAP, "IMAP server ("+gmailIMAP+" for Google Workspace)", known[keyIMAP], false) == gmailIMAP
		if atGoogle {
			f.secrets[keySMTP] = gmailSMTP
		} else {
			f.ask(keySMTP, "SMTP server", known[keySMTP], false)
			f.ask(keyUser, "User name", cmp.Or(known[keyUser], address), false)
		}
	}
	if f.secrets[keyIMAP] == known[keyIMAP] {
		f.secrets[keyAuthserv] = known[keyAuthserv]
	}
	if !atGoogle && opts.APIURL == "" {
		f.ask(keyPassword, "App password", "", true)
	} else if f.ask(keyPassword, "App password (empty to use OAuth)", "", true) == "" {
		f.ask(keyClientID, "OAuth client id, of the type Desktop app", known[keyClientID], false)
		f.ask(keyClientSecret, "OAuth client secret", "", true)
		f.ask(keyRefreshToken, "OAuth refresh token (empty to sign in with a browser on this machine)", "", true)
	}
	return f.secrets, f.err
}

// askOwner returns "" if the account is not wanted for chat.
func askOwner(dialog channel.Dialog, account string) (string, error) {
	for {
		line, err := dialog.Ask("Your own address, from which you will write to the assistant (empty for the mail tool alone)", false)
		if err != nil || strings.TrimSpace(line) == "" {
			return "", err
		}
		switch owner, err := parseAddress(line); {
		case err != nil:
			dialog.Say(err.Error())
		case owner == account:
			dialog.Say("The assistant never answers mail from its own account. Give another address, or none.")
		default:
			return owner, nil
		}
	}
}

// consent has the person sign in with a browser, and returns the refresh token.
func consent(ctx context.Context, opts channel.Options, dialog channel.Dialog) (string, error) {
	config, err := oauthConfig(opts)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	config.RedirectURL = "http://" + listener.Addr().String()
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	address := config.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.AccessTypeOffline, oauth2.ApprovalForce,
		oauth2.SetAuthURLParam("login_hint", opts.Secrets[keyAddress]))
	waiting, stop := context.WithTimeout(ctx, consentTime)
	defer stop()
	isOurs := func(u *url.URL) bool { return u.Query().Get("state") == state }
	reply, err := oauth.AwaitRedirect(waiting, listener, "Open this address and allow access:\n"+address, isOurs, dialog.Say, nil)
	if err != nil {
		return "", err
	}
	if reply.Get("code") == "" {
		return "", fmt.Errorf("access was not allowed (%s); %s", clip.Line(reply.Get("error"), 40), setUpAgain)
	}
	ctx, cancel := oauthContext(ctx, opts.HTTP)
	defer cancel()
	token, err := config.Exchange(ctx, reply.Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		return "", tokenError(err)
	}
	return token.RefreshToken, nil
}
