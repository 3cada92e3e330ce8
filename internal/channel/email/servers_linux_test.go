package email

import (
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	fake "chela/internal/fake/email"
)

// Dovecot also does TLS and the sign-in for OpenSMTPD, whose Debian 12 build fails
// every handshake and takes no password without one.
const dovecotConfig = `
protocols = imap lmtp submission
hostname = localhost
submission_relay_host = 127.0.0.1
submission_relay_port = %s
listen = 127.0.0.1
log_path = /run/log
state_dir = /run/state
ssl_cert = </run/test/cert
ssl_key = </run/test/key
mail_location = maildir:~/Maildir
mail_fsync = never
auth_failure_delay = 0
passdb {
  driver = static
  args = password=%s
}
userdb {
  driver = static
  args = uid=nobody gid=nogroup home=/run/mail/%%u
}
service imap-login {
  inet_listener imap {
    port = %s
  }
  inet_listener imaps {
    port = %s
  }
}
service submission-login {
  inet_listener submission {
    port = %s
  }
  inet_listener submissions {
    port = %s
    ssl = yes
  }
}
namespace inbox {
  inbox = yes
  mailbox Brouillons {
    special_use = \Drafts
    auto = create
  }
}
`

// OpenSMTPD has no relay action: its one rule hands two domains to Dovecot.
const smtpdConfig = `
table domains { "example.com", "example.org" }
table anyone { "@" = "nobody" }
listen on 127.0.0.1 port %s hostname localhost
action "deliver" lmtp "/run/dovecot/lmtp" rcpt-to virtual <anyone>
match from any for domain <domains> action "deliver"
`

// OpenSMTPD's paths are fixed, so both servers run in a mount namespace in which
// those are empty. Its resolver there reads only the hosts file. To make the
// namespace, an ordinary user needs a range in /etc/subuid.
const startScript = `
set -eu
PATH=$PATH:/usr/sbin
for folder in /run /var/spool /var/lib/opensmtpd/empty; do
	mount -t tmpfs -o mode=755 tmpfs $folder
done
cp -r . /run/test
cd /run/test
mkdir -m 1777 /run/mail
test ! -e /etc/resolv.conf || mount --bind resolv.conf /etc/resolv.conf
hostname localhost
dovecot -c dovecot.conf
tail -f /run/log &
exec smtpd -d -f smtpd.conf
`

// realServers are Dovecot and OpenSMTPD on loopback.
type realServers struct {
	imap, imaps, smtp, smtps string // ports
	roots                    *x509.CertPool
}

// secrets gives the assistant TLS from the start, and the owner STARTTLS.
func (s realServers) secrets(address string) map[string]string {
	secrets := map[string]string{keyAddress: address, keyPassword: fake.Password}
	secrets[keyIMAP], secrets[keySMTP] = "127.0.0.1:"+s.imaps, "127.0.0.1:"+s.smtps
	if address == fake.Owner {
		secrets[keyIMAP], secrets[keySMTP] = "imap://example.com:"+s.imap, "smtp://example.com:"+s.smtp
	}
	return secrets
}

func startRealServers(t *testing.T) realServers {
	namespaces := []string{"--mount", "--uts", "--pid", "--fork", "--kill-child"}
	if os.Geteuid() != 0 { // both servers change their user, which takes a range of ids
		namespaces = append(namespaces, "--map-root-user", "--map-auto")
	}
	require(t, "Dovecot; run .ci/mail", exec.Command("test", "-x", "/usr/lib/dovecot/submission"))
	require(t, "namespaces", exec.Command("unshare", append(namespaces, "true")...))
	require(t, "OpenSMTPD; run .ci/mail", exec.Command("test", "-x", "/usr/sbin/smtpd"))

	ports := freePorts(t, 5)
	openSMTPD := ports[4]
	cert, key, roots := fake.Certificate()
	s := realServers{imap: ports[0], imaps: ports[1], smtp: ports[2], smtps: ports[3], roots: roots}
	cmd := exec.CommandContext(t.Context(), "unshare", append(namespaces, "sh", "-c", startScript)...)
	cmd.Dir = t.TempDir()
	for file, text := range map[string]string{
		"cert":         string(cert),
		"key":          string(key),
		"resolv.conf":  "lookup file\n",
		"dovecot.conf": fmt.Sprintf(dovecotConfig, openSMTPD, fake.Password, s.imap, s.imaps, s.smtp, s.smtps),
		"smtpd.conf":   fmt.Sprintf(smtpdConfig, openSMTPD),
	} {
		if err := os.WriteFile(filepath.Join(cmd.Dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	startAndAwait(t, cmd, openSMTPD)
	return s
}

// require ends the test unless a command shows that something is there.
func require(t *testing.T, what string, cmd *exec.Cmd) {
	out, err := cmd.CombinedOutput()
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s: %v %s", what, err, out)
	} else if err != nil {
		t.Skipf("this test needs %s: %v %s", what, err, out)
	}
}

// startAndAwait runs the servers until the test ends, and returns once the last
// port is open. OpenSMTPD's log does not tell when that is.
func startAndAwait(t *testing.T, cmd *exec.Cmd, port string) {
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it ends by being killed
	}()
	t.Cleanup(func() {
		<-exited
		if t.Failed() {
			t.Log(log.String())
		}
	})
	for patience := time.After(time.Minute); ; {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			conn.Close()
			return
		}
		select {
		case <-exited:
			t.Fatal("the servers stopped")
		case <-patience:
			t.Fatal("the servers did not start")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func freePorts(t *testing.T, n int) []string {
	ports := make([]string, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
	}
	return ports
}
