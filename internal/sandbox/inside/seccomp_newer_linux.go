//go:build !amd64 && !arm

package inside

// olderCalls is empty: these architectures have only the *at calls.
func olderCalls() filter { return nil }
