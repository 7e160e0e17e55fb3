package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsentBytes bounds what the kernel queues for a client that does not read, since a cgroup counts that memory too.
const maxUnsentBytes = 256 << 10

// listeners are a node's client ports. They are bound first, so that a taken port stops the node before it joins
// anything, and a client that comes early waits in the backlog.
type listeners struct{ cql, postgres, http net.Listener }

func (n *Node) listen(context.Context) error {
	for _, port := range []struct {
		flag   string
		number *uint16
		into   *net.Listener
	}{
		{"--cql-port", &n.config.CQLPort, &n.listeners.cql},
		{"--postgres-port", &n.config.PostgresPort, &n.listeners.postgres},
		{"--http-port", &n.config.HTTPPort, &n.listeners.http},
	} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(n.config.Listen, *port.number)))
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%w; choose another address with --listen or another port with %s", err, port.flag)
		} else if err != nil {
			return err
		}
		n.onClose(func() { _ = listener.Close() }) // in case no server has taken it over
		limitUnsent(listener)
		*port.number = listener.Addr().(*net.TCPAddr).AddrPort().Port()
		*port.into = &limitedListener{Listener: listener, limit: int64(n.config.MaxConnections)}
	}
	return nil
}

// limitUnsent sets an option that accepted sockets inherit. A kernel that lacks it only queues more.
func limitUnsent(listener *net.TCPListener) {
	if socket, err := listener.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsentBytes)
		})
	}
}

// advertised returns the address that others are told. For a node on all addresses it is the first that leads off the machine.
func (c *Config) advertised() (netip.Addr, error) {
	if c.Advertise.IsValid() {
		return c.Advertise, nil
	}
	if !c.Listen.IsUnspecified() {
		return c.Listen, nil
	}
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() && prefix.Addr().Is4() == c.Listen.Is4() {
			return prefix.Addr(), nil
		}
	}
	return netip.Addr{}, errors.Join(errors.New("cannot tell which address clients should use; name it with --advertise"), err)
}

// limitedListener closes a connection past its limit at once, where a full backlog would leave the client hanging.
type limitedListener struct {
	net.Listener
	limit int64
	open  atomic.Int64
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Add(1) <= l.limit {
			return &countedConn{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		l.open.Add(-1)
		_ = conn.Close()
	}
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
