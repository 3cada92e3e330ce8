package inside

import (
	"net"
	"slices"
	"testing"
)

func TestNetworkCheckAgreesWithPackageNet(t *testing.T) {
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	connected := slices.ContainsFunc(interfaces, func(i net.Interface) bool {
		return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp
	})
	if err := checkNoNetwork(); (err != nil) != connected {
		t.Errorf("got %v with the interfaces %v", err, interfaces)
	}
}
